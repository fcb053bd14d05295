"""The `promote:` block of params.yaml."""

from pydantic import Field

from dimspot.settings import Settings


class PromotionRule(Settings):
    metric: str | None = None
    """A key of reports/metrics/<model>.json. By default `ap50` for a box model, else `target_f1`."""
    margin: float = Field(0, ge=0)
    """How much better than the champion a challenger must be."""
    floor: float | None = None
    """The worst value that may be promoted, champion or none."""
    replaces: int | None = Field(None, ge=1)
    """The version of a champion that may be replaced although it cannot be compared with the challenger."""
