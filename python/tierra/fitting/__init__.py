"""The continuous fit: an interpolated grid with nuisances, sampled, checked and judged."""
