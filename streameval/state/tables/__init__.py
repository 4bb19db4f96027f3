"""Sorted sparse tables of sums, and the buffers of rows that are counted into them."""
