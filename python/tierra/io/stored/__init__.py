"""What tierra writes and must open for ever: bundles, prepared grids, runs and fits."""
