"""Text, FITS and container files as named columns, and what their names and units mean."""
