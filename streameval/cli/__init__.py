"""The streameval command: a file for each command, and the flags and output that they share."""
