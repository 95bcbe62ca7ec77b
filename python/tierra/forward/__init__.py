"""Making a grid: computing one with a forward model, or rescaling one made for another planet."""
