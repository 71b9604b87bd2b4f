"""What is the outline of the object? SAM 2.1 on a crop, from remembered views or from clicks."""
