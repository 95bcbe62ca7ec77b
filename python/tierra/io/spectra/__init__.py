"""Observed spectra: which column is which, bin edges, and the curves that go with them."""
