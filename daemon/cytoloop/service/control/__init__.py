"""Answers to requests other than frames."""
