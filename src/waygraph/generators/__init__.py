"""Models that are fitted on values and sample new ones."""
