"""Opening the MLflow store, be it a file or a server, without showing its login."""

import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.runs.artifacts import ArtifactError, Artifacts
from dimspot.runs.database import follow_move, lock_file, prepare
from dimspot.runs.location import (
    SQLITE,
    missing_library,
    project_root,
    sqlite_uri,
    tracking_uri,
    without_secrets,
)

STORE_ERRORS = (ArtifactError, MlflowException, RequestException, SQLAlchemyError, sqlite3.Error)

# MLflow's own settings wait four minutes for a server that is down, print links and bars, and copy the
# uv files of the working directory into every model.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "4",  # About 15 s, which a server that restarts needs.
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOG_UV_FILES": "false",
}


@dataclass(frozen=True)
class Store:
    """An open MLflow store: runs, their artifacts, and the registry."""

    client: MlflowClient
    uri: str
    database: Path | None
    """The SQLite file, or None for a server."""
    artifacts: Path
    """The folder of a SQLite store's files, and of this machine's locks."""

    def lock_file(self, name: str) -> Path:
        return lock_file(self.artifacts, name)

    def files(self, location: str) -> Artifacts:
        return Artifacts(location, self.uri)


def is_server_error(error: Exception) -> bool:
    """For `retried`. MLflow itself repeats no request that creates, since it may have got through."""
    return (
        isinstance(error, MlflowException)
        and error.get_http_status_code() >= HTTPStatus.INTERNAL_SERVER_ERROR
    )


@contextmanager
def open_store(*, create: bool = True) -> Iterator[Store]:
    """Open the project's store. Within the block MLflow is quiet, and its errors become `DimspotError`.

    Args:
        create: Whether to make a SQLite store that does not exist. Otherwise that is an error.
    """
    given = tracking_uri()
    database = _database(given)
    uri, login = (sqlite_uri(database), {}) if database else _server(given)
    artifacts = (database.parent if database else project_root()) / layout.ARTIFACTS
    try:
        with _configured(login):
            if database:
                prepare(database, create)
            try:
                client = MlflowClient(uri, uri)
            except ModuleNotFoundError as error:
                raise DimspotError(without_secrets(missing_library(given, error))) from None
            if database:
                follow_move(client, database)
            yield Store(client, uri, database, artifacts)
    except ArtifactError as error:
        raise DimspotError(without_secrets(str(error))) from None
    except STORE_ERRORS as error:
        fix = (
            "Check that the disk has room. If the file is damaged, restore it from a backup or with "
            "`dimspot store pull`: it holds your champions."
            if database
            else "Check that the server is up and that MLFLOW_TRACKING_URI is right."
        )
        # Not chained: the original may quote a password.
        raise DimspotError(
            without_secrets(f"Cannot use the MLflow store {database or given}. {fix}\n{error}")
        ) from None


@contextmanager
def _configured(login: Mapping[str, str]) -> Iterator[None]:
    """MLflow's settings belong to the whole process, which may be a user's program, so they are put back."""
    variables = {key: value for key, value in _SETTINGS.items() if key not in os.environ} | dict(login)
    earlier = {key: os.environ[key] for key in variables if key in os.environ}
    logger = logging.getLogger("mlflow")
    level = logger.level
    logger.setLevel(level if "MLFLOW_LOGGING_LEVEL" in os.environ else logging.CRITICAL)
    os.environ.update(variables)
    try:
        yield
    finally:
        logger.setLevel(level)
        for key in variables:
            os.environ.pop(key, None)
        os.environ.update(earlier)


def _database(given: str) -> Path | None:
    if not given:
        return project_root() / layout.STORE
    if not given.startswith(SQLITE):
        return None
    return (project_root() / unquote(given.removeprefix(SQLITE).partition("?")[0])).resolve()


def _server(given: str) -> tuple[str, dict[str, str]]:
    """The URI, which MLflow quotes in messages, and any login in it as the variables that MLflow reads."""
    try:
        parts = urlsplit(given)
        parts.port  # noqa: B018  Raises where an unescaped password has been taken for the port.
    except ValueError:
        parts = urlsplit("")
    if parts.scheme in ("", "file"):
        raise DimspotError(
            without_secrets(f"MLFLOW_TRACKING_URI is {given}, which is not a server or a database. ")
            + "Give http(s)://HOST:PORT or sqlite:///PATH, with any / ? # in a password percent-encoded."
        )
    if parts.scheme not in ("http", "https") or parts.username is None:
        return given, {}
    login = {
        "MLFLOW_TRACKING_USERNAME": unquote(parts.username),
        "MLFLOW_TRACKING_PASSWORD": unquote(parts.password or ""),
    }
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login
