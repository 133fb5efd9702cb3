"""One module for each format that tracks are exported to."""
