"""Registration and flaws: how a frame lies against the last good one, and if it is usable."""
