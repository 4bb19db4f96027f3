"""The additive state: sparse tables, and the pieces that accumulators are assembled from."""
