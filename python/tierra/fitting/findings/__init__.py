"""What a paper needs of an atmosphere beside its fit: the gases, what is ruled out, and the star's part."""
