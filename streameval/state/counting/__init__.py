"""The ledger, which takes checked rows in and gives counts out."""
