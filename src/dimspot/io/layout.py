"""Where a project keeps things. Paths are relative to its root, where every stage runs."""

from pathlib import Path

from dimspot.errors import DimspotError

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
FINGERPRINTS = Path(".dimspot/code")
VALIDATION_CACHE = Path(".dimspot/validation")
"""Validation metrics by a hash of model, frames and code, so that `promote` reuses those of `evaluate`."""
CATALOGUES = Path("data/catalogues")
SIMULATED = Path("data/simulated")
STORE = Path("mlflow.db")
ARTIFACTS = Path("mlruns")
SNAPSHOT = Path(".dimspot/snapshot")
"""Holds the number of the DVC remote's snapshot that the store carries on from."""
SUMMARY = Path("reports/summary.md")
PROMOTION = Path("reports/promotion.json")
RECEIPT = Path(".dimspot/promoted")
PLOTS = Path("reports/plots")
TABLES = Path("reports/tables")
REPORT = Path("reports/index.html")
SEED_FOLDER = "seed-{}"
"""Within a model's folder, that of each seed after the first. It holds the same files."""


def output_folders() -> list[Path]:
    """Those in which stages make their outputs."""
    patterns = ("data/", "data/*/", "models/", "reports/", "reports/*/", ".dimspot/", ".dimspot/training/*/")
    return [Path(), *(folder for pattern in patterns for folder in Path().glob(pattern))]


def extracted(dataset: str) -> Path:
    """A folder with the packed frames and labels."""
    return Path("data/extracted", dataset)


def dataset(dataset: str) -> Path:
    """The output of `inject`: the extracted frames, by reference, and the planted ones."""
    return Path("data/datasets", dataset)


def splits(dataset: str) -> Path:
    """The table that gives each group of frames its split."""
    return Path("data/splits", f"{dataset}.csv")


def validated(dataset: str) -> Path:
    """What the checks of a data set found."""
    return Path("data/validated", f"{dataset}.json")


def priors(dataset: str) -> Path:
    """A folder with priors.json and priors.png."""
    return Path("data/priors", dataset)


def model(model: str) -> Path:
    """A folder with the model file, history.csv and, for a network, weights.pt."""
    return Path("models", model)


def history(name: str) -> Path:
    """A row for each epoch."""
    return model(name) / "history.csv"


def training_state(model: str) -> Path:
    """The folder from which an interrupted training resumes. It is no stage's output, so DVC leaves it."""
    return Path(".dimspot/training", model)


def model_file(name: str) -> Path:
    """model.onnx for a network, model.json for a built-in detector with its chosen threshold."""
    for suffix in (".onnx", ".json"):
        if (path := model(name) / f"model{suffix}").is_file():
            return path
    raise DimspotError(f"{model(name)} holds no model. Run `dvc repro train@{name}`.")


def model_files(name: str) -> list[Path]:
    """The model file of each seed, the first seed's first."""
    first = model_file(name)
    return [first, *sorted(model(name).glob(f"{SEED_FOLDER.format('*')}/{first.name}"))]


def starting_model(name: str) -> Path:
    """A copy of the model that `start_from` named when training began."""
    return model(name) / "start.onnx"


def metrics(model: str) -> Path:
    """The metrics of the test split, with the model's threshold and cost."""
    return Path("reports/metrics", f"{model}.json")


def scores(model: str) -> Path:
    """A folder with validation.json and test.json, which DVC shows as the project's metrics."""
    return Path("reports/scores", model)


def evaluation(model: str) -> Path:
    """A folder with the curves and pictures of one model."""
    return Path("reports/evaluation", model)
