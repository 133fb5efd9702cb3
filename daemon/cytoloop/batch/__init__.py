"""Tracking saved movies: one, or many at once."""

from cytoloop.batch.single import track_movie

__all__ = ["track_movie"]
