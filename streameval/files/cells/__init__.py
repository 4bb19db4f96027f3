"""From cells to the arguments of `update`."""
