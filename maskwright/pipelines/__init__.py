"""The jobs that combine algorithms: arrays in, arrays out."""
