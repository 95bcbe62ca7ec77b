"""The conditional reliability audit of one observation against a finite support."""
