"""From a file to rows of cells. Each format has a module, and `opening` picks among them."""
