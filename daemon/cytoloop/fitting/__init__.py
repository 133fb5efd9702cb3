"""Fits the engine's scorers to what the real detector sees in simulated movies."""
