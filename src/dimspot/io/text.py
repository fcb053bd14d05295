"""Label files and tables as bytes or text, within a limit of size."""

from pathlib import Path

from dimspot.errors import DimspotError

MAX_BYTES = 512 * 2**20


def read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise DimspotError(
                f"{path}: at {size / 2**20:,.0f} MiB, it is past the limit of {MAX_BYTES // 2**20} MiB "
                "for a label file or table. Split it into several files."
            )
        return path.read_bytes()
    except OSError as error:
        raise DimspotError(f"{path}: cannot be read ({error.strerror}).") from error


def read_text(path: Path) -> str:
    """UTF-8 text, with every kind of line end as a newline."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DimspotError(
            f"{path}, line {line}: is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
