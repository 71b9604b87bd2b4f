"""Where is the object? Matching DINOv2 patches against the marked ones."""
