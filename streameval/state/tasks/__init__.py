"""How each kind of row is checked and written to a ledger."""
