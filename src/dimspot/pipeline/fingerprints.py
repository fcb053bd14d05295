"""Which source files a module uses, read from its imports, and a hash of them."""

import ast
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def sources(module: str, skip: Sequence[str] = ()) -> list[Path]:
    """The file of `module`, and all that it imports at any depth, except through the modules in `skip`."""
    skipped = {file for name in skip for file in _files(name)}
    found: set[Path] = set()
    waiting = _files(module)
    while waiting:
        if (file := waiting.pop()) not in found | skipped:
            found.add(file)
            waiting += _imports(file) if file.suffix == ".py" else []
    return sorted(found)


def fingerprint(module: str, skip: Sequence[str] = ()) -> str:
    digest = hashlib.sha256()
    for file in sources(module, skip):
        # A checkout with other line endings gives the same hash.
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _files(module: str) -> list[Path]:
    """A module's file and the templates named after it, or all of a package's modules and models."""
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return list(
        [*path.rglob("*.py"), *path.rglob("*.onnx")] if path.is_dir() else path.parent.glob(f"{path.name}.*")
    )


@cache
def _imports(file: Path) -> list[Path]:
    def modules() -> Iterator[str]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("dimspot"):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if _files(name) else str(node.module) for name in names)

    return [path for module in modules() if module.startswith("dimspot.") for path in _files(module)]
