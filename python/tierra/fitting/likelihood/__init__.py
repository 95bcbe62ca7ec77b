"""The Gaussian likelihood of a spectrum, at a cost that does not grow with its bins."""
