"""Running spotter: its input, and the detections that its outputs stand for."""
