"""The public classes. `base` holds the laws, and docs/architecture.md lists the rest."""
