"""The catalogue of detectors, and one folder for each family."""
