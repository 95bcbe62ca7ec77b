"""Model grids: PICASO files, text models and cubes, their parameters, and the cache."""
