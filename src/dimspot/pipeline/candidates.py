"""Model files as `evaluate` and `promote` score them: on frames that they did not train on, and once."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from dimspot.datasets.content import Record
from dimspot.datasets.subset import Subset
from dimspot.detections import DEFAULT_CLASS
from dimspot.detector import Detector
from dimspot.detectors.catalog import RUNNERS, SHIPPED, code_of, files_of, load
from dimspot.detectors.networks.runtime import read_info
from dimspot.evaluation.score import Evaluation, evaluate
from dimspot.evaluation.tables import rounded
from dimspot.evaluation.threshold import choose_threshold
from dimspot.io import layout
from dimspot.io.files import file_hash, write_json
from dimspot.io.labels import fold
from dimspot.io.model_info import ModelInfo
from dimspot.io.text import read_json
from dimspot.pipeline.fingerprints import digest, sources
from dimspot.runs.location import project_root
from dimspot.runs.rules import Standing
from dimspot.training.settings import ModelSettings

NOTHING_LEFT = (
    "It trained on the validation split's targets, so nothing is left to judge it by. Give that split "
    "footage that neither it nor its starting model has seen."
)


@dataclass(frozen=True)
class Candidate:
    """A model file, and the entry under `models:` that says how its classes are paired with the labels'."""

    title: str
    """Heads its progress bar."""
    file: Path
    info: ModelInfo
    settings: ModelSettings
    retune: bool = False
    """Whether it is scored at the best threshold for the frames, and not at its own."""

    @property
    def seed(self) -> int:
        return int(self.info.origin.get("seed", 0))

    @property
    def start_from(self) -> str | None:
        """What it was fine-tuned from, if anything."""
        return self.info.origin.get("params", {}).get("start_from")

    @property
    def trained_on(self) -> Record | None:
        """A file of format 1 has no record, but the shipped model that it is or started from has one."""
        origins = (self.info.detector, self.start_from)
        shipped = (read_info(file).trained_on for name, file in SHIPPED.items() if name in origins)
        return self.info.trained_on or next(shipped, None)

    @property
    def classes(self) -> frozenset[str]:
        """See `Standing.classes`."""
        renamed = {fold(old): fold(new) for old, new in self.settings.rename.items()}
        own = () if self.settings.ignore_classes else map(fold, self.info.classes)
        return frozenset(renamed.get(name, name) for name in own)

    @property
    def names_classes(self) -> bool:
        """Whether its hits must name the right class, where the labels have several."""
        return self.info.task != "masks" and not self.classes <= {DEFAULT_CLASS}

    @property
    def retains(self) -> bool:
        """Whether it was trained to keep what its starting model knew, as one from a review is."""
        return getattr(self.settings, "retain", False)

    def extends(self, other: "Candidate") -> bool:
        """Whether it kept all classes of `other` and added some. To name those then counts as a gain."""
        return self.retains and other.names_classes and other.classes < self.classes

    def rival(self, title: str, file: Path) -> "Candidate":
        """Another model file under the same entry, less the renaming of classes that it does not have."""
        info = read_info(file)
        known = set(map(fold, info.classes))
        rename = {old: new for old, new in self.settings.rename.items() if fold(old) in known}
        return Candidate(title, file, info, self.settings.model_copy(update={"rename": rename}))

    def class_blind(self) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"ignore_classes": True}))

    def evaluate(self, subset: Subset) -> Evaluation:
        """All metrics, curves and examples on `subset`, which must not be empty."""
        # Only code that params.yaml names is imported, whatever a registered file may ask for.
        detector: Detector = load(self.file, code=[self.settings.detector])
        rename, blind = self.settings.rename, self.settings.ignore_classes
        if self.retune:
            detector.min_score = choose_threshold(detector, subset, rename=rename, ignore_classes=blind)
        return evaluate(detector, subset, self.title, rename=rename, ignore_classes=blind)

    def standing(self, val: Subset) -> Standing:
        """Its metrics on `val`. They are kept until the model, the frames or the code change."""
        if not len(val):
            return Standing({}, self.classes, NOTHING_LEFT)
        if not (kept := self._cache_file(val)).is_file():
            write_json(kept, defined(self.evaluate(val).metrics))
        return Standing(read_json(kept), self.classes)

    def _detector_files(self) -> list[Path]:
        """What runs the model's file. A champion's detector need not be that of the entry."""
        if self.info.task in RUNNERS:
            return sources(RUNNERS[self.info.task].partition(":")[0])
        untrained = ModelSettings(detector=self.info.detector, dataset=self.settings.dataset)
        return [*(file for module in code_of(untrained) for file in sources(module)), *files_of(untrained)]

    def _cache_file(self, val: Subset) -> Path:
        parts = [
            [file_hash(self.file), self.settings.rename, self.settings.ignore_classes, self.retune],
            # The hash of a subset leaves out its frames' neighbours, which the data set's covers.
            [val.hash, val.dataset.hash],
            digest([*sources(__name__), *self._detector_files()]),
        ]
        key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
        return project_root() / layout.VALIDATION_CACHE / f"{key}.json"


def candidates(name: str, settings: ModelSettings, stage: str) -> dict[int, Candidate]:
    """What `train` made of the entry `name`, by seed. `stage` heads the progress bars."""
    found = [
        Candidate(f"{stage} {name}", file, read_info(file), settings) for file in layout.model_files(name)
    ]
    return {each.seed: each for each in sorted(found, key=lambda each: each.seed)}


def unseen(subset: Subset, *models: Candidate) -> Subset:
    """The part of `subset` that none of `models` trained on. It is empty if no target is left."""
    return subset.unseen(*(model.trained_on for model in models))


def defined(metrics: Mapping[str, float | None]) -> dict[str, float]:
    """The metrics that have a finite value, rounded as they are stored."""
    return {key: value for key, value in rounded(dict(metrics)).items() if math.isfinite(value)}
