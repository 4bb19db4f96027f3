"""From what a user names to the files that hold its rows."""
