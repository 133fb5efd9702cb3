"""Microscope makers' own formats. Each reader is imported only when a file needs it."""
