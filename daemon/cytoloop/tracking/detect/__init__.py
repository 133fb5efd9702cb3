"""Detect: from a frame to whole cells, by the network or from another program's labels."""
