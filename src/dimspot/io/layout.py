"""Where a project keeps things. Paths are relative to its root, where every stage runs."""

from pathlib import Path

from dimspot.errors import DimspotError

PARAMS = Path("params.yaml")
FINGERPRINTS = Path(".dimspot/code")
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
REPORT = Path("reports/index.html")


def output_folders() -> list[Path]:
    """Those in which stages make their outputs."""
    patterns = ("data/", "data/*/", "models/", "reports/", "reports/*/", ".dimspot/", ".dimspot/training/*/")
    return [Path(), *(folder for pattern in patterns for folder in Path().glob(pattern))]


def extracted(dataset: str) -> Path:
    return Path("data/extracted", dataset)


def dataset(dataset: str) -> Path:
    """The output of `inject`: the extracted frames, by reference, and the planted ones."""
    return Path("data/datasets", dataset)


def splits(dataset: str) -> Path:
    return Path("data/splits", f"{dataset}.csv")


def validated(dataset: str) -> Path:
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


def metrics(model: str) -> Path:
    return Path("reports/metrics", f"{model}.json")


def evaluation(model: str) -> Path:
    """A folder with the curves and pictures of one model."""
    return Path("reports/evaluation", model)
