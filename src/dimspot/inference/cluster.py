"""Handing a run's sources to a Dask cluster. Only the process that started the run writes its record."""

import hashlib
import pickle
import sys
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import groupby, islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from dimspot.errors import DimspotError, Failure
from dimspot.inference.job import Job
from dimspot.inference.names import source_name
from dimspot.inference.planning import Task
from dimspot.inference.record import Entry
from dimspot.inference.turns import Order, Source, take_turn
from dimspot.inference.work import Part
from dimspot.io.progress import console

TURN_SECONDS = 30.0
"""About the most work that is lost with one thread of a worker."""
STILLS_A_TURN = 16
"""A still image alone takes less time than Dask needs to hand it over."""
MOST_TURNS = 4096
"""So many are with the scheduler at once, which is enough for a cluster of half as many cores."""
CONNECT_SECONDS = 10
_WAKE_EVERY = 0.2
"""Seconds between looks at whether the run has been stopped."""
_KILLER = (
    "every worker that took it died. If they ran out of memory, give them more. "
    "Otherwise run it without --cluster, to see why."
)

Turn = list[tuple[Entry, Source]]


@contextmanager
def connected(address: str, notes: bool) -> Iterator["Cluster"]:
    """The cluster whose scheduler is at `address`. With `notes`, it says so if that has no worker."""
    try:
        from distributed import Client
    except ImportError:
        raise DimspotError(
            "--cluster needs Dask. Install dimspot's extra `cluster`, or the package `distributed`, here and "
            "on the cluster."
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise DimspotError(
            f"No Dask scheduler answers at '{address}' ({error}). Give the address that `dask scheduler` "
            "prints, such as tcp://10.0.0.5:8786."
        ) from error
    with client:
        if notes and not client.nthreads():
            console.print(f"The cluster at {address} has no worker yet. The run waits for one.")
        yield Cluster(client, address)


class Cluster:
    """See `connected`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def work(self, tasks: Sequence[Task], job: Job, staging: Path) -> Iterator[tuple[Entry, Part]]:
        """The parts of all these files. Each source's come in order, and the sources as they get on."""
        from distributed import KilledWorker

        waiting, ended = deque(_first_turns(tasks)), SimpleQueue[Any]()
        running: dict[Any, Turn] = {}
        # A source that crashes its worker takes others with it. They are tried again last, one at a time.
        suspects: deque[Turn] = deque()
        alone = False

        def submit(turn: Turn, priority: int) -> None:
            # As bytes, so that the scheduler needs no dimspot, and a worker that lacks it says so and lives.
            call = pickle.dumps(partial(take_turn, order, [source for _, source in turn]))
            key = f"dimspot-{uuid.uuid4().hex}"
            future = self._client.submit(lambda each: pickle.loads(each)(), call, key=key, priority=priority)
            running[future] = turn
            future.add_done_callback(ended.put)

        with _ordered(job, staging) as order, self._losing(running):
            while (waiting or running or suspects) and not job.stop.is_set():
                while waiting and len(running) < MOST_TURNS and ended.empty():
                    submit(waiting.popleft(), priority=0)
                if not (running or waiting):
                    alone = True
                    submit(suspects.popleft(), priority=0)
                with suppress(Empty):
                    turn = running.pop(future := ended.get(timeout=_WAKE_EVERY))
                    try:
                        made = future.result()
                    except KilledWorker:
                        if not alone:
                            suspects.extend([each] for each in turn)
                            continue
                        made = [[Part(done=True, failures=[Failure(source_name(turn[0][1].clip), _KILLER)])]]
                    for (entry, source), parts in zip(turn, made, strict=True):
                        if parts and (checkpoint := parts[-1].checkpoint):
                            # Sources that have begun go first, so that few are left half done.
                            submit([(entry, replace(source, checkpoint=checkpoint))], priority=1)
                        yield from ((entry, part) for part in parts)

    @contextmanager
    def _losing(self, running: dict[Any, Turn]) -> Iterator[None]:
        """Turn the cluster's faults into messages, and withdraw the turns that are left."""
        try:
            yield
        except ImportError as error:
            raise DimspotError(
                f"A worker cannot run the job ({error}). Start the workers in this command's environment."
            ) from error
        except Exception as error:
            if not type(error).__module__.startswith("distributed"):  # Dask's errors share no base.
                raise
            raise DimspotError(
                f"The cluster at {self._address} was lost. The finished work is kept, and the same "
                "command carries on from there, with or without --cluster."
            ) from error
        finally:
            for future in running:
                future.release()


def _first_turns(tasks: Sequence[Task]) -> Iterator[Turn]:
    sources = ((task.entry, Source(task.clip, task.names, task.entry.progress.checkpoint)) for task in tasks)
    for still, group in groupby(sources, lambda each: each[1].clip.kind == "still"):
        while turn := list(islice(group, STILLS_A_TURN if still else 1)):
            yield turn


@contextmanager
def _ordered(job: Job, staging: Path) -> Iterator[Order]:
    """Put the job where the workers can read it, once each, for as long as they should work."""
    content = _pickled(job)
    staging.mkdir(parents=True, exist_ok=True)
    for left in staging.glob("job-*"):  # Workers may still be busy for a run that was killed.
        left.unlink()
    path = staging.absolute() / f"job-{uuid.uuid4().hex}"
    try:
        path.write_bytes(content)
        yield Order(path, hashlib.sha256(content).hexdigest(), Path.cwd(), version("dimspot"), TURN_SECONDS)
    finally:
        path.unlink(missing_ok=True)


def _pickled(job: Job) -> bytes:
    import cloudpickle

    # A user's own detector travels with its code, which the workers could not import from this folder.
    module = sys.modules[type(job.detector).__module__]
    own = not module.__name__.startswith("dimspot.")
    if own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps({key: value for key, value in vars(job).items() if key != "stop"})
    except Exception as error:  # Whatever a user's object raises.
        raise DimspotError(
            f"{job.detector.name} cannot be sent to a cluster ({error}). Give it a __getstate__ and a "
            "__setstate__ that leave out and remake what cannot be pickled."
        ) from error
    finally:
        if own:
            cloudpickle.unregister_pickle_by_value(module)
