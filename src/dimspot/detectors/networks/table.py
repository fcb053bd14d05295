"""Until the last imports have moved to the catalogue."""

from dimspot.detectors.catalog import NETWORKS as NETWORKS
