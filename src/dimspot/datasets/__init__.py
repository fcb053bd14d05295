"""Stored data sets: their format, and the steps that make, split and check them."""
