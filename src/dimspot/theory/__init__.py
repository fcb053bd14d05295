"""Detection theory: contrast, thresholds, Pd, ROC curves, frames to add up, and range. See docs/theory.md."""

from dimspot.theory.contrast import Contrasts, contrasts
from dimspot.theory.integration import IntegrationLaw
from dimspot.theory.laws import GlrtLaw, Law, SnrLaw
from dimspot.theory.radiometry import GreyBody, Link, Sensor, band_radiance

__all__ = [
    "Contrasts",
    "GlrtLaw",
    "GreyBody",
    "IntegrationLaw",
    "Law",
    "Link",
    "Sensor",
    "SnrLaw",
    "band_radiance",
    "contrasts",
]
