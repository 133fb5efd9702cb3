"""What an operator sees: counts, metrics, health and the log."""
