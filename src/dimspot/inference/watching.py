"""Noticing the files that arrive in a folder, once they have been written in full."""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dimspot.errors import FootageError
from dimspot.inference.sources import Found, find_sources, search
from dimspot.io.clips import is_footage, passed_over

SETTLE = 2.0
"""Seconds for which a file must stay as it is."""
LONGEST_PAUSE = 600.0
"""Seconds after which a file that has not changed is taken, though it still seems to be open."""

Stamp = tuple[int, int]


class Watcher:
    """Searches sources again and again.

    Args:
        sources: Folders, globs and files.
        sequences: Whether the single images that share a folder are one clip.
        out: The output folder.

    Raises:
        FootageError: A source is not there at the start.
    """

    def __init__(self, sources: Sequence[str], sequences: bool, out: Path) -> None:
        self._sources, self._sequences, self._out = sources, sequences, out
        self._seen: dict[Path, tuple[Stamp, float]] = {}
        self._taken: dict[Path, Stamp] = {}
        for source in sources:
            search(source, out)

    def arrivals(self) -> Found:
        """The clips with a file that is new, or has changed since it was last given, and is now whole."""
        now, stamps = time.monotonic(), self._stamps()
        for file, stamp in stamps.items():
            if file not in self._seen or self._seen[file][0] != stamp:
                self._seen[file] = stamp, now
        self._seen = {file: self._seen[file] for file in stamps}
        self._taken = {file: stamp for file, stamp in self._taken.items() if stamps.get(file) == stamp}
        settled = (file for file, (_, since) in self._seen.items() if now - since >= SETTLE)
        new = [file for file in settled if file not in self._taken and not self._is_paused(file, now)]
        self._taken |= {file: stamps[file] for file in new}
        # A new file may complete one that came before it, as a sequence's frame or an ENVI header does.
        folders, stems = {file.parent for file in new}, {file.with_suffix("") for file in new}
        related = (
            file
            for file in stamps
            if file in self._taken
            and (
                file.parent in folders
                if self._sequences
                else not stems.isdisjoint((file, file.with_suffix("")))
            )
        )
        found = find_sources([file for file in related if is_footage(file)], self._sequences)
        return Found(found.clips, found.failures, passed_over(new))

    def _is_paused(self, file: Path, now: float) -> bool:
        # A network file system may call every file open, so none waits for ever.
        age = max(now - self._seen[file][1], time.time() - self._seen[file][0][1] / 1e9)
        return age < LONGEST_PAUSE and _is_open_for_writing(file)

    def _stamps(self) -> dict[Path, Stamp]:
        stamps = {}
        for source in self._sources:
            # A folder may be away for a while, or change under the search.
            with suppress(FootageError, OSError):
                files = search(source, self._out)
                for file in [Path(source).expanduser()] if files is None else files:
                    with suppress(OSError):
                        if (status := file.stat()).st_size:
                            stamps[file] = status.st_size, status.st_mtime_ns
        return stamps


def _is_open_for_writing(file: Path) -> bool:
    """Whether Linux knows of a writer that has only paused. It grants a lease on a file that has none."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with file.open("rb") as opened:
            # A writer that came during the lease would raise SIGIO, which kills. SIGURG does nothing.
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:  # Only a file's owner may ask.
        pass
    return False
