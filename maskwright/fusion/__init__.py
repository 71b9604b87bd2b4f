"""The head that joins shallow and deep features (Liao et al. 2019), and its training."""
