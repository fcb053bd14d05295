"""Running spotter, and the trained models that come with the package."""
