"""The host star's model spectra."""
