"""Which source files a module uses, read from its imports without running it, and a hash of them."""

import ast
import hashlib
import importlib.util
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def sources(module: str, skip: Collection[str] = ()) -> list[Path]:
    """The file of `module` and all that it imports, at any depth, each with the templates named after it.

    Imports are followed within dimspot, the project's folder and the package of `module` itself, and not into
    other libraries. A package stands for its `__init__.py`, and not for its submodules.

    Args:
        module: A dotted name, of dimspot or of a user.
        skip: Modules that are left out, with whatever is imported only through them.
    """
    package = module.partition(".")[0]
    found: set[Path] = set()
    waiting = list(_first_found([module], package))
    while waiting:
        name, file = waiting.pop()
        if file not in found and name not in skip:
            found |= {file, *_templates(file)}
            waiting += _imports(name, file, file.read_bytes(), package)
    return sorted(found)


def fingerprint(module: str, skip: Collection[str] = ()) -> str:
    """A hash of the `sources` of `module`."""
    return digest(sources(module, skip))


def digest(files: Iterable[Path]) -> str:
    """A hash of what these files hold, in any order. A missing file is left to the stage that needs it."""
    # A checkout with other line endings gives the same hash.
    contents = (file.read_bytes().replace(b"\r\n", b"\n") for file in set(files) if file.is_file())
    hashes = (hashlib.sha256(content).digest() for content in contents)
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()


def _first_found(modules: Iterable[str], package: str) -> list[tuple[str, Path]]:
    """The name and file of the first of `modules` that `sources` follows, if there is one."""
    for module in modules:
        top, *rest = module.split(".")
        for path in (place.joinpath(*rest) for place in _places(top, package)):
            for file in (path / "__init__.py", Path(f"{path}.py")):
                if file.is_file():
                    return [(module, file)]
    return []


def _places(top: str, package: str) -> list[Path]:
    """Where a top-level name may lie, as a folder or as a file less its suffix."""
    if top == PACKAGE.name:
        return [PACKAGE]
    if package == PACKAGE.name or not top.isidentifier():
        return []
    spec = importlib.util.find_spec(top) if top == package else None
    installed = (spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]) if spec else []
    return [Path(top).absolute(), *map(Path, installed)]


@cache
def _templates(file: Path) -> list[Path]:
    """Beside a user's file, one of the same name is more likely a notebook or weights."""
    return list(file.parent.glob(f"{file.stem}.*")) if file.is_relative_to(PACKAGE) else []


@cache
def _imports(module: str, file: Path, source: bytes, package: str) -> list[tuple[str, Path]]:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Whatever imports the file reports this, with its line.
        return []
    # For each import, what it may name: `from a import b` is the module a.b if there is one, and otherwise a.
    options: list[tuple[str, ...]] = []
    for node in _executed(tree):
        if isinstance(node, ast.Import):
            options += ((alias.name,) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            here = module.split(".") + ["__init__"] * (file.stem == "__init__")
            base = ".".join([*here[: -node.level], node.module or ""]).strip(".")
            options += ((f"{base}.{alias.name}".lstrip("."), base) for alias in node.names)
    return [found for modules in options for found in _first_found(modules, package)]


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    """The statements under `node`, less those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        for_types = isinstance(child, ast.If) and ast.unparse(child.test).endswith("TYPE_CHECKING")
        if not for_types and not isinstance(child, ast.expr):
            yield child
            yield from _executed(child)
