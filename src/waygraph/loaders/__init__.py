"""Outside files to values, with a ledger of what was left out."""
