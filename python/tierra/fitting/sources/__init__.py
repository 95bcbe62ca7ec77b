"""From parameters to a spectrum: a grid between its models, or a flat line. `base.py` says how to add one."""
