"""Telling live processes from dead ones, and taking turns at the registry."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from mlflow.exceptions import MlflowException

from dimspot.runs.retry import retried
from dimspot.runs.store import Store, is_server_error

OWNER_TAG = "dimspot.owner"
LEASE = "dimspot.lock"
"""The registered model whose existence is the lock on a server. No key under `models:` can hold a dot."""
_LEASE_SECONDS = 600
"""After this, another machine's lock is taken for abandoned. It is held only for an upload."""
_RETRY_SECONDS = 0.3


@contextmanager
def alive(store: Store) -> Iterator[str]:
    """Yield the name of a lock that the system releases however this process ends."""
    owner = uuid.uuid4().hex
    with FileLock(store.lock_file(owner)):
        yield owner
    store.lock_file(owner).unlink(missing_ok=True)


def has_died(store: Store, owner: str, last_seen: int, patience: float) -> bool:
    """A process of another machine or folder is dead `patience` seconds after `last_seen` (epoch ms)."""
    if not (owner.isalnum() and store.lock_file(owner).exists()):
        return time.time() - last_seen / 1000 > patience
    try:
        with FileLock(store.lock_file(owner), blocking=False):
            return True
    except Timeout:
        return False


@contextmanager
def registry_lock(store: Store) -> Iterator[None]:
    """MLflow has no compare-and-swap for an alias, so all who change the registry take turns."""
    with FileLock(store.lock_file("registry")):
        if store.database:
            yield
            return
        with alive(store) as owner:
            while not retried(lambda: _take_lease(store, owner), is_server_error):
                time.sleep(_RETRY_SECONDS)
            try:
                yield
            finally:
                _drop_lease(store)


def _take_lease(store: Store, owner: str) -> bool:
    """Machines that share a server share no file, but the server gives a name to only one of them."""
    try:
        store.client.create_registered_model(LEASE, {OWNER_TAG: owner}, "Exists while dimspot promotes.")
        return True
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    with suppress(MlflowException):  # Its holder may release it at any moment.
        lease = store.client.get_registered_model(LEASE)
        # The server may have granted an earlier request whose answer was lost.
        if (holder := lease.tags.get(OWNER_TAG, "")) == owner:
            return True
        if has_died(store, holder, lease.creation_timestamp, _LEASE_SECONDS):
            _drop_lease(store)
    return False


def _drop_lease(store: Store) -> None:
    try:
        store.client.delete_registered_model(LEASE)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
