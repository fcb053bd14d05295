"""The manual's examples run, its links and paths lead somewhere, and its reference is current."""

import re
import runpy
import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.md")])
SLOW = re.compile(r"import (mlflow|torch)|watch=True")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def program(page):
    """The page's Python blocks, each on its own lines of the page, so that a traceback points at it."""
    lines = []
    for token in tokens(page):
        if token.type == "fence" and token.info == "python":
            lines += [""] * (token.map[0] + 1 - len(lines)) + token.content.splitlines()
    return "\n".join(lines)


def anchors(page):
    """As GitHub makes them from headings."""
    names = [
        re.sub(r"[^\w -]", "", "".join(child.content for child in token.children).lower()).replace(" ", "-")
        for before, token in zip(tokens(page), tokens(page)[1:], strict=False)
        if before.type == "heading_open"
    ]
    return {f"{name}-{count}" if (count := names[:at].count(name)) else name for at, name in enumerate(names)}


def links(page):
    """The file and the anchor of each link and picture that lies in the repository."""
    for token in inline(page):
        address = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        if not address.scheme and (address.path or address.fragment):
            yield (page.parent / unquote(address.path or page.name)).resolve(), address.fragment


def case(page, slow=False):
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(
    "page", [case(page, bool(SLOW.search(program(page)))) for page in PAGES if program(page)]
)
def test_its_python_runs(page, project, sh):
    if "import mlflow" in program(page):
        sh("dimspot", "models")  # As docs/registry.md asks of a project that has moved.
    (script := project / f"{page.name}.py").write_text(program(page), encoding="utf-8")
    assert "NoMotionWarning" not in sh(sys.executable, script)


@pytest.mark.parametrize("page", [case(page) for page in PAGES])
def test_its_links_resolve(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_pages_name_only_files_that_the_repository_has():
    paths = re.compile(r"(?<![\w/])(?:src/dimspot|benchmarks|tests|docs|notebooks)/[\w./-]*[\w/]")
    named = {(page.name, path) for page in PAGES for path in paths.findall(page.read_text(encoding="utf-8"))}
    assert named
    assert not [(page, path) for page, path in named if not (ROOT / path).exists()]


def test_the_readme_leads_to_every_page():
    assert set(ROOT.resolve().glob("docs/*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_the_reference_is_current():
    made = runpy.run_path(ROOT / "docs/make_api.py")["page"]()
    assert made == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "Run `make docs`."


def test_the_reference_has_every_public_name_and_all_that_the_examples_import():
    import dimspot.theory

    names = {*dimspot.__all__, *dimspot.theory.__all__}
    examples = [*map(program, PAGES), *(file.read_text() for file in ROOT.glob("notebooks/*.ipynb"))]
    for listed in re.findall(r"from dimspot[\w.]* import ([\w, ]+)", "\n".join(examples)):
        names |= set(listed.strip().split(", "))
    assert {name.lower() for name in names} <= anchors(ROOT / "docs/api.md")
