"""Formulas over counts, and the table of their names. Leading axes pass through them all."""
