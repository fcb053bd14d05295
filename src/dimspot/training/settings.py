"""The `models:` block of params.yaml."""

from typing import Any

from dimspot.settings import Settings


class ModelSettings(Settings):
    detector: str
    dataset: str
    settings: dict[str, Any] = {}
