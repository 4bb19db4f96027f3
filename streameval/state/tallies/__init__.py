"""One file for each kind of table that rows are counted into."""
