"""Saliency as the time that a random walk takes to reach the background (Jiang et al. 2018)."""
