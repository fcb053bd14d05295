"""Importing a `module:Class`, be it ours or a user's."""

import importlib
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dimspot.errors import DimspotError, suggest

_CLASS_PATH = re.compile(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+")


def is_class_path(text: str) -> bool:
    """Whether `text` has the form `module:Class`."""
    return bool(_CLASS_PATH.fullmatch(text))


def imported(path: str) -> Any:
    """The class or function of an installed package that `module:Class` names."""
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)


def imported_from_project(path: str) -> Any:
    """The same, looking first in the working directory. Call it only with a path that the user gave."""
    module_name, _, name = path.partition(":")
    if module_name.endswith(".py"):
        raise DimspotError(f"{path} names a file. Name its module, as in {module_name[:-3]}:{name}.")
    with users_code(path, "could not be imported"):
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            raise DimspotError(
                f"{path} needs the module '{module_name}', which is neither installed nor in {Path.cwd()}. "
                f"Put {module_name.replace('.', '/')}.py there, or install its package."
            ) from None
        found = getattr(module, name, None)
    if not callable(found):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module_name]
        raise DimspotError(f"{module.__file__ or module_name} has no class '{name}'. {suggest(name, own)}")
    return found


@contextmanager
def users_code(path: str, failure: str, fix: str = "") -> Iterator[None]:
    """Run a user's code with their project importable, and turn its errors into one that shows the line.

    Args:
        path: The `module:Class` that is run.
        failure: Goes on from its name in the message, as in "could not be imported".
        fix: A sentence to end the message.
    """
    project = str(Path.cwd())
    sys.path.insert(0, project)
    importlib.invalidate_caches()
    try:
        yield
    except DimspotError:
        raise
    except Exception as error:
        package = re.split("[.:]", path)[0]
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if {package, f"{package}.py"} & set(Path(each.filename).parts)]
        place = f"\n  {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}" if own else ""
        raise DimspotError(
            f"{path} {failure}. {type(error).__name__}: {error}{place}\n{fix}".strip()
        ) from error
    finally:
        sys.path.remove(project)
