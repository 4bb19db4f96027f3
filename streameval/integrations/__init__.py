"""Thin adapters to training loops and clusters. Each module needs the extra of its own name."""
