"""Sampling a posterior, and what is read from its samples."""
