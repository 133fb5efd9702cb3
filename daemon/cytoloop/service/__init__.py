"""The daemon: sources, the frame loop, control, publishing, the run's record and metrics."""
