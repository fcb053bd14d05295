"""Classical filters: score maps, and the detectors built on them."""
