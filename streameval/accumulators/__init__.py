"""The public classes. `base` holds the laws, and each other file adds one kind of state."""
