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
    found: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in found and name not in skip and (file := _locate(name, package)):
            found[name] = file
            waiting += (
                next((each for each in options if _locate(each, package)), options[-1])
                for options in _imports(name, file.name == "__init__.py", file.read_bytes())
            )
    files = [found[name] for name in sorted(found)]
    templates = (each for file in files if file.is_relative_to(PACKAGE) for each in _templates(file))
    return [*files, *templates]


def fingerprint(module: str, skip: Collection[str] = ()) -> str:
    """A hash of the `sources` of `module`."""
    return digest(sources(module, skip))


def digest(files: Iterable[Path]) -> str:
    """A hash of what these files hold, in any order. A missing file is left to the stage that needs it."""
    # A checkout with other line endings gives the same hash.
    contents = (file.read_bytes().replace(b"\r\n", b"\n") for file in set(files) if file.is_file())
    hashes = (hashlib.sha256(content).digest() for content in contents)
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()


def _locate(module: str, package: str) -> Path | None:
    """The source file of a module of dimspot, of the project's folder, or of the installed `package`."""
    top, *rest = module.split(".")
    places = [PACKAGE] if top == PACKAGE.name else [Path(top).absolute()]
    if top == package != PACKAGE.name and top.isidentifier() and (spec := importlib.util.find_spec(top)):
        places += map(Path, spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")])
    paths = (place.joinpath(*rest) for place in places)
    files = (file for path in paths for file in (path / "__init__.py", Path(f"{path}.py")))
    return next((file for file in files if file.is_file()), None)


def _templates(file: Path) -> list[Path]:
    return sorted(path for path in file.parent.glob(f"{file.stem}.*") if path != file)


@cache
def _imports(module: str, is_package: bool, source: bytes) -> list[tuple[str, ...]]:
    """What each import may name: `from a import b` is the module a.b if there is one, and otherwise a."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Whatever imports the file reports this, with its line.
        return []
    imports: list[tuple[str, ...]] = []
    for node in _executed(tree):
        if isinstance(node, ast.Import):
            imports += ((alias.name,) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            here = module.split(".") + ["__init__"] * is_package
            base = ".".join([*here[: -node.level], node.module or ""]).strip(".")
            imports += ((f"{base}.{alias.name}".lstrip("."), base) for alias in node.names)
    return imports


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    """The statements under `node`, less those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        for_types = isinstance(child, ast.If) and ast.unparse(child.test).endswith("TYPE_CHECKING")
        if not for_types and not isinstance(child, ast.expr):
            yield child
            yield from _executed(child)
