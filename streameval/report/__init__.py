"""A plain Report value, and its renderings."""
