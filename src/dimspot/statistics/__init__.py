"""Detectors with a known false-alarm rate, and the theory that predicts what they find."""
