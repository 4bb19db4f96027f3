"""Formulas over counts, and the table of their names. Count metrics take leading axes."""
