"""The files that `extract` reads and that DVC does not see as part of a data set's source."""

import os
from pathlib import Path

from dimspot.datasets.settings import DatasetSettings
from dimspot.io.clips import find_files
from dimspot.io.labels import fold


def files_outside(settings: DatasetSettings) -> list[Path]:
    """A clip table beside the source, an ignore mask outside it, and the files of links and of `reviews`."""
    source = settings.source
    if not source.is_dir():
        return []
    beside = [path for path in source.parent.iterdir() if fold(path.stem) == fold(f"{source.name}-clips")]
    named = [source / name for name in settings.ignore if isinstance(name, str)]
    away = [path for path in named if not path.resolve().is_relative_to(source.resolve())]
    folders = (Path(here, name) for here, names, _ in os.walk(source) for name in names)
    linked = [file for folder in folders if folder.is_symlink() for file in find_files(folder)]
    reviewed = [file for folder in settings.reviews if folder.is_dir() for file in find_files(folder)]
    return sorted(path for path in (*beside, *away, *linked, *reviewed) if path.is_file())
