"""Lineage: which tracks are cells, and when those arrive, divide, die and leave."""
