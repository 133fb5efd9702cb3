"""Live cell tracking for microscopes: frames in, positions out."""
