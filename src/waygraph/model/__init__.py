"""The values that every layer shares: Network, Paths and Trips, with their ledger and errors."""
