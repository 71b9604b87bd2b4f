"""The pretrained networks: their weights, and how they run on a CPU and on a GPU."""
