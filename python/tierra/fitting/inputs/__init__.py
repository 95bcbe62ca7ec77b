"""What a fit is given: the data, their segments, the priors, and the problem that they make."""
