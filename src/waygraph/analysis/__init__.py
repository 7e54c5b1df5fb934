"""Values to tidy tables, with no I/O."""
