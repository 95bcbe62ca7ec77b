"""A binned grid as a smooth function of its axes, with an estimate of its own error."""
