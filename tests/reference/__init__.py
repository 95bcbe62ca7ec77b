"""Slow, obvious NumPy versions of what tierra computes. They import nothing from tierra."""
