"""Formulas over counts, which may have a leading axis of groups or draws, and their names."""
