"""From strokes to a mask: geodesic star convexity, and a random walk over deep features."""
