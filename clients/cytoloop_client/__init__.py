"""Talk to a cytoloop daemon."""
