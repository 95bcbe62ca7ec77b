"""Each command as a Python function: read the inputs, do the job, write the outputs."""
