"""The frozen comparison of neural, ridge and exact-grid estimators."""
