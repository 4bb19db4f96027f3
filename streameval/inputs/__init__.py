"""Anything array-like in, a few checked array types out."""
