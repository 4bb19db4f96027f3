"""The three kinds of row: how each is checked, and written to a ledger."""
