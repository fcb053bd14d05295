"""Changing values in params.yaml, with its comments and layout kept."""

import io
import shlex
import tempfile
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.text import read_text
from dimspot.pipeline.params import load_params


def override(changes: str) -> None:
    """Apply "seed=1 models.sti.epochs=8", or nothing if the result would not be valid."""
    load_params()
    yaml, text = YAML(), io.StringIO()
    yaml.width = 120
    params = yaml.load(read_text(layout.PARAMS))
    try:
        for change in (given := shlex.split(changes)):
            path, equals, value = change.partition("=")
            if not (path and equals):
                raise ValueError(f"'{change}' has no key and value")
            *blocks, key = path.split(".")
            block = params
            for name in blocks:
                block = block.setdefault(name, {})
            block[key] = yaml.load(value)
    except (ValueError, TypeError, AttributeError, YAMLError) as error:
        raise DimspotError(
            f"Cannot apply the overrides: {error}. Write them as in: seed=1 models.sti.epochs=8"
        ) from error
    if given:
        yaml.dump(params, text)
        with tempfile.TemporaryDirectory() as scratch:
            write_text(draft := Path(scratch, layout.PARAMS), text.getvalue())
            try:
                load_params(draft)
            except DimspotError as error:
                raise DimspotError(
                    str(error).replace(str(draft), "With the overrides, params.yaml")
                ) from None
        write_text(layout.PARAMS, text.getvalue())
