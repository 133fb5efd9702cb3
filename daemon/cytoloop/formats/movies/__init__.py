"""Reading what microscopes save."""

from cytoloop.formats.movies.movie import Frame, Movie, Reading
from cytoloop.formats.movies.opening import open_movie

__all__ = ["Frame", "Movie", "Reading", "open_movie"]
