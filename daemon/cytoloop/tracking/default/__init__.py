"""The default method: one shared network, and particles, a head and a queue for each cell.

Within this package a position is a complex number, x + iy, and lengths are in cell diameters.
"""
