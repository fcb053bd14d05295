"""Write docs/api.md from the public signatures and docstrings. `make docs` runs it."""

import importlib
import re
from collections.abc import Iterator
from pathlib import Path

import griffe

import dimspot
import dimspot.theory

PAGE = Path(__file__).with_name("api.md")
PUBLIC = {
    "dimspot": dimspot.__all__,
    "dimspot.detector": ["MapDetector", "Prediction", "TrackClassifier", "Sighting", "NoMotionWarning"],
    "dimspot.errors": ["Failure"],
    "dimspot.pixels": ["grey"],
    "dimspot.pixels.stream": ["SceneFrame"],
    "dimspot.datasets.store": ["Dataset", "Frame"],
    "dimspot.runs.store": ["open_store", "Store"],
    "dimspot.simulate.planting": ["measure_noise"],
    "dimspot.theory": dimspot.theory.__all__,
}
"""The names that programs may rely on, by the module that they are imported from."""
HOOKS = ("_maps", "_predict", "_stream")
"""The private methods that a user's own detector overrides."""
WIDTH = 100
OPENING = """\
# Python reference

These are the names that your programs may rely on. Anything else in the package may change without notice.
[Conventions](conventions.md) defines frames and positions, and [Detectors](detectors.md) lists each
detector's settings. In the types, `Array` is a NumPy array. `make docs` makes this page from the docstrings,
so edit those and not the page.
"""


def page() -> str:
    """The whole reference, in Markdown."""
    package = griffe.load("dimspot", search_paths=[PAGE.parents[1] / "src"], docstring_parser="google")
    index, entries = [], []
    for module, names in PUBLIC.items():
        index.append([f"`{module}`", ", ".join(f"[`{name}`](#{name.lower()})" for name in names)])
        entries.append(f"## From `{module}`")
        for name in names:
            entries += [f"### `{name}`", *_entry(package.modules_collection[f"{module}.{name}"])]
    return "\n\n".join([OPENING.strip(), _table(["Import from", "Names"], index), *entries]) + "\n"


def _entry(item: griffe.Object) -> Iterator[str]:
    """The paragraphs about one function or class."""
    if item.is_function:
        yield _signature(item.name, item)
        yield from _prose(item)
        return
    if "__init__" in item.members:
        yield _signature(item.name, item["__init__"])
    members = dict(item.members)
    for base in item.resolved_bases:
        if any(base.name in names for names in PUBLIC.values()):
            yield f"It derives from [`{base.name}`](#{base.name.lower()})."
        else:
            members = base.members | members
    members = {name: each for name, each in members.items() if name in HOOKS or not name.startswith("_")}
    yield from _prose(item)
    sections = _sections(item)
    told = {
        each.name: each.description for part in sections if part.kind == "attributes" for each in part.value
    }
    rows = [
        [f"`{name}`", _type(each), " ".join(_prose(each)) or told.get(name, "")]
        for name, each in members.items()
        if each.is_attribute
    ]
    if rows:
        yield _table(["Attribute", "Type", "Meaning"], rows)
    for method in members.values():
        if method.is_function:
            yield f"#### `{item.name}.{method.name}`"
            yield from _entry(method)


def _type(attribute: griffe.Attribute) -> str:
    return f"`{attribute.annotation}`" if attribute.annotation else ""


def _signature(name: str, function: griffe.Function) -> str:
    parts, starred = [], False
    for each in function.parameters:
        if each.name in ("self", "cls"):
            continue
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(each.kind.value, "")
        if each.kind is griffe.ParameterKind.keyword_only and not starred:
            parts.append("*")
        starred |= stars == "*" or each.kind is griffe.ParameterKind.keyword_only
        default = "" if stars or each.default is None else f" = {_default(each, function)}"
        parts.append(f"{stars}{each.name}: {each.annotation}{default}")
    result = "" if function.name == "__init__" else f" -> {function.returns}"
    text = f"{name}({', '.join(parts)}){result}"
    if len(text) > WIDTH:
        text = f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){result}"
    return f"```text\n{text}\n```"


def _default(parameter: griffe.Parameter, function: griffe.Function) -> str:
    """The default as it is written, but a named constant by its value, and a dataclass's factory as `...`."""
    written = str(parameter.default)
    if written.isidentifier() and written.isupper():
        return repr(getattr(importlib.import_module(function.module.path), written))
    return "..." if isinstance(parameter.default, griffe.ExprCall) else written


def _sections(item: griffe.Object) -> list[griffe.DocstringSection]:
    return item.docstring.parse(warnings=False) if item.docstring else []


def _prose(item: griffe.Object) -> Iterator[str]:
    """A docstring's sections, as paragraphs."""
    for section in _sections(item):
        match section.kind.value:
            case "text":
                yield section.value
            case "attributes":
                pass  # They join the table of the class's own attributes.
            case "parameters":
                rows = [[f"`{each.name}`", each.description] for each in section.value]
                yield _table(["Parameter", "Meaning"], rows)
            case "returns" | "yields":
                described = " ".join(each.description for each in section.value)
                yield f"**{section.kind.value.title()}:** {described}"
            case "raises":
                yield from (f"**Raises `{each.annotation}`:** {each.description}" for each in section.value)
            case "admonition" if section.title == "Example":
                yield f"```pycon\n{section.value.contents}\n```"
            case other:
                raise ValueError(f"The docstring of {item.path} has a section that cannot be shown: {other}.")


def _table(headings: list[str], rows: list[list[str]]) -> str:
    cells = [[re.sub(r"\s+", " ", cell).replace("|", r"\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *cells))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
