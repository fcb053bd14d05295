"""The files of runs and versions, in a folder, behind a tracking server or in a cloud's bucket."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from dimspot.runs.location import missing_library
from dimspot.runs.retry import retried

T = TypeVar("T")


class ArtifactError(Exception):
    """The files cannot be reached. It is no `DimspotError`, so that nothing takes it for a model's fault."""


@dataclass(frozen=True)
class Artifacts:
    """The files at an address, such as a version's source, which outlives its run."""

    location: str
    tracking_uri: str

    def check(self) -> None:
        """Raise `ArtifactError` unless the files can be listed."""
        self._use(lambda files: files.list_artifacts())

    def upload(self, path: Path, folder: str = "") -> None:
        """Copy a file, or the contents of a folder, into `folder`."""

        def send(files: ArtifactRepository) -> None:
            # One by one, since MLflow then replaces each file atomically.
            for file in filter(Path.is_file, sorted(path.rglob("*"))) if path.is_dir() else [path]:
                inner = file.parent.relative_to(path).parts if path.is_dir() else ()
                files.log_artifact(str(file), "/".join(filter(None, (folder, *inner))) or None)

        self._use(send)

    def download(self, name: str, folder: Path) -> Path | None:
        """Copy the file `name` into `folder`. Gives None only if the store says that it has none."""

        def fetch(files: ArtifactRepository) -> Path | None:
            if name not in [file.path for file in files.list_artifacts(str(PurePosixPath(name).parent))]:
                return None
            return Path(files.download_artifacts(name, str(folder)))

        return self._use(fetch)

    def _use(self, action: Callable[[ArtifactRepository], T]) -> T:
        try:
            files = get_artifact_repository(self.location, self.tracking_uri, self.tracking_uri)
            # MLflow itself retries a request that is refused, but not a transfer that breaks off.
            return action(files) if self.location.startswith("file:") else retried(lambda: action(files))
        except ModuleNotFoundError as error:
            raise ArtifactError(missing_library(self.location, error)) from error
        except Exception as error:  # Each kind of storage raises its own library's errors.
            raise ArtifactError(
                f"Cannot use the store's files at {self.location}. Check that their storage is up, has room "
                f"and accepts your credentials, and try again.\n{error}"
            ) from error
