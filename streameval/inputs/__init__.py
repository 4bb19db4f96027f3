"""Turning anything array-like into a few checked forms, and values into ids."""
