"""What happens around a training's steps: its history, its best weights and its progress bar."""

import statistics
from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, Trainer
from torch import Tensor, distributed

from dimspot.io.progress import bar, console

Row = dict[str, float]


class History(Callback):
    """Gathers the ranks' losses and validation records into a row an epoch, and keeps the best weights."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.metrics: Row = {}
        """Those of the last validation."""
        self.best: dict[str, Tensor] = {}
        """The weights of the best epoch on validation data, or of the last one where there is none."""
        # A sum, since a small tensor kept from each step splits the heap's free blocks, at megabytes a step.
        self._loss: Tensor | float = 0.0
        self._records: dict[int, Any] = {}

    def on_train_batch_end(self, trainer: Trainer, task: Any, outputs: Any, *_: Any) -> None:
        self._loss += outputs["loss"].detach()

    def on_validation_batch_end(
        self, trainer: Trainer, task: Any, outputs: Any, number: int, *_: Any
    ) -> None:
        self._records[number] = outputs["record"]

    def on_validation_epoch_end(self, trainer: Trainer, task: Any) -> None:
        records = {key: record for part in _gathered(trainer, self._records) for key, record in part.items()}
        self.metrics, self._records = task.summarise([records[key] for key in sorted(records)]), {}

    def on_train_epoch_end(self, trainer: Trainer, task: Any) -> None:
        loss = statistics.fmean(_gathered(trainer, float(self._loss) / task.steps))
        if not self.metrics or all(self.metrics[task.metric] >= row[task.metric] for row in self.rows):
            self.best = {key: value.cpu().clone() for key, value in task.state_dict().items()}
        self.rows.append({"epoch": len(self.rows) + 1, "train_loss": loss} | self.metrics)
        self._loss = 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.best = state_dict["rows"], state_dict["best"]


def _gathered(trainer: Trainer, value: Any) -> list[Any]:
    parts = [value] * trainer.world_size
    if len(parts) > 1:
        distributed.all_gather_object(parts, value)
    return parts


class Progress(Callback):
    """Shows a bar, and passes each row of `history` to `log`, those from before a resumption too."""

    def __init__(self, title: str, history: History, log: Callable[[Row], None]) -> None:
        self._title, self._history, self._log = title, history, log
        self._logged, self._bar = 0, bar()

    def on_fit_start(self, trainer: Trainer, task: Any) -> None:
        if self._history.rows:
            console.print(f"Resuming after epoch {len(self._history.rows)}.")

    def on_train_start(self, trainer: Trainer, task: Any) -> None:
        total = task.settings.epochs * task.steps
        self._row = self._bar.add_task(self._title, total=total, completed=trainer.global_step)
        self._bar.start()

    def on_train_batch_end(self, *_: Any) -> None:
        self._bar.advance(self._row)

    def on_train_epoch_start(self, *_: Any) -> None:
        self._flush()

    def on_fit_end(self, *_: Any) -> None:
        self._flush()
        self._bar.stop()

    def on_exception(self, *_: Any) -> None:
        self._bar.stop()

    def _flush(self) -> None:
        for row in self._history.rows[self._logged :]:
            self._log(row)
            console.print("  ".join(f"{key} {value:.4g}" for key, value in row.items()))
        self._logged = len(self._history.rows)
