"""Simulated scenes, and targets planted with known truth."""
