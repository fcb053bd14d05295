"""How large a frame may be, and how a file that cannot be read is reported."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dimspot.errors import DimspotError, Failure, FootageError

MAX_PIXELS = 160_000_000
MAX_VALUES = 4 * MAX_PIXELS


def unusable(path: Path, cause: str) -> FootageError:
    """The error for one file. `cause` says what is wrong with it, and how to put that right."""
    return FootageError(Failure(path, cause))


def check_size(path: Path, shape: Sequence[int]) -> None:
    """Refuse a frame of shape (H, W) or (H, W, bands), as its file's header gives it, if it is too large."""
    if shape[0] * shape[1] > MAX_PIXELS or math.prod(shape) > MAX_VALUES:
        size = " x ".join(map(str, (shape[1], shape[0], *shape[2:])))
        raise unusable(
            path,
            f"a frame of {size} is past the limit of {MAX_PIXELS:,} pixels, "
            f"or {MAX_VALUES:,} values in all bands. Cut it into smaller parts.",
        )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever a decoder raises: on damaged input, they raise errors of nearly any type."""
    if not path.is_file():
        raise unusable(path, "there is no such file.")
    try:
        yield
    except (FootageError, MemoryError):
        raise
    except DimspotError as error:
        raise unusable(path, str(error)) from error
    except Exception as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise unusable(
            path, f"cannot be read as {kind} ({cause}). Copy or export it again, or remove it."
        ) from error
