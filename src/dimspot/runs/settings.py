"""The `promote:` block of params.yaml."""

from pydantic import Field, field_validator

from dimspot.errors import suggest
from dimspot.evaluation.names import OF_QUALITY
from dimspot.io.settings import Settings

DEFAULT_METRIC = "target_f1"


class PromotionRule(Settings):
    """What a model must do on validation data to become the champion of its name."""

    metric: str | None = None
    """A key of reports/metrics/<model>.json. By default `ap50` for a box model, else `target_f1`."""
    margin: float = Field(0, ge=0)
    """How much better than the champion a challenger must be."""
    floor: float | None = None
    """The worst value that may be promoted, champion or none."""
    replaces: int | None = Field(None, ge=1)
    """The version of a champion that may be replaced although it cannot be compared with the challenger."""

    @field_validator("metric")
    @classmethod
    def _known(cls, given: str) -> str:
        if (metric := given.strip().lower()) not in OF_QUALITY:
            raise ValueError(f"'{given}' is not a metric to promote by. {suggest(metric, OF_QUALITY)}")
        return metric

    def metric_for(self, task: str) -> str:
        """The metric for a model whose `ModelInfo.task` is `task`."""
        return self.metric or ("ap50" if task == "boxes" else DEFAULT_METRIC)
