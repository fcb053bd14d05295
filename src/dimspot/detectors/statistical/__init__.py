"""Detectors with a known false-alarm rate: CFAR, the GLRT and RX."""
