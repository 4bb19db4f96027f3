"""From a file to rows of cells. A format is one file, and a line in `opening` that picks it."""
