"""Link: which detection is which track's cell, and how sure that is."""
