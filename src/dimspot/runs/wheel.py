"""The running dimspot as a wheel, for an environment elsewhere.

The name dimspot is not ours on the public index, so projects and registered models carry the package itself.
"""

import base64
import hashlib
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from importlib.metadata import distribution, version
from pathlib import Path

from dimspot.io.files import atomic

_PACKAGE = Path(__file__).parents[1]
_TEMPLATE = "dimspot/template/"
_WHEEL = "Wheel-Version: 1.0\nGenerator: dimspot\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def whole_wheel(folder: Path) -> Path:
    """Write into `folder` a wheel of all that is installed, with its command and its dependencies."""
    installed = distribution("dimspot")
    metadata = {name: installed.read_text(name) or "" for name in ("METADATA", "entry_points.txt")}
    return _write(folder, dict(_files(_PACKAGE, "dimspot")) | dict(_checkout_template()), metadata)


def detection_wheel(folder: Path, detector: str) -> Path:
    """Write into `folder` a wheel that depends on nothing, and has no shipped model but `detector`."""
    files = {
        name: path
        for name, path in _files(_PACKAGE, "dimspot")
        if not name.startswith(_TEMPLATE) and (path.suffix != ".onnx" or path.stem == detector)
    }
    metadata = f"Metadata-Version: 2.1\nName: dimspot\nVersion: {version('dimspot')}\n"
    return _write(folder, files, {"METADATA": metadata})


def _files(source: Path, name: str) -> Iterator[tuple[str, Path]]:
    """The file `source` or all those under it, each with its place in a wheel that calls `source` `name`."""
    for path in source.rglob("*") if source.is_dir() else [source]:
        if path.is_file() and "__pycache__" not in path.parts:
            yield Path(name, path.relative_to(source)).as_posix(), path


def _checkout_template() -> Iterator[tuple[str, Path]]:
    """In an editable install, the files that `init` copies lie outside the package."""
    if not (_PACKAGE.parent / _TEMPLATE).is_dir():
        root = _PACKAGE.parents[1]
        build = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"]["build"]
        for source, name in build["targets"]["wheel"]["force-include"].items():
            yield from _files(root / source, name)


def _write(folder: Path, files: Mapping[str, Path], metadata: Mapping[str, str]) -> Path:
    """The same content gives the same bytes, and other content another name."""
    stem = f"dimspot-{version('dimspot')}"
    contents = {name: files[name].read_bytes() for name in sorted(files)}
    contents |= {
        f"{stem}.dist-info/{name}": text.encode() for name, text in {**metadata, "WHEEL": _WHEEL}.items()
    }
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in contents.items())
    contents[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    # MLflow reuses an environment whose requirements read the same. A build tag must begin with a digit.
    build = f"0{hashlib.sha256(record.encode()).hexdigest()[:10]}"
    path = folder / f"{stem}-{build}-py3-none-any.whl"
    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16  # A plain file that all may read.
            # Weights hardly shrink, and trying would take most of the time.
            archive.writestr(
                entry, data, zipfile.ZIP_STORED if name.endswith(".onnx") else zipfile.ZIP_DEFLATED
            )
    return path


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
