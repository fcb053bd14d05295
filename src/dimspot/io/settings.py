"""The base of every block of params.yaml."""

from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dimspot.errors import raise_together, suggest
from dimspot.io.text import read_yaml


class Settings(BaseModel):
    """Frozen, and strict about keys. A key left empty counts as not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a YAML file. One error lists all that is wrong with it."""
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, item['loc'])) or 'top level'}: "
                + item["msg"].removeprefix("Value error, ")
                for item in error.errors()
            ]
            raise_together(f"{path} needs correcting", problems)
            raise

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        for before, key in pairwise([None, *given]):
            # Between braces, YAML reads "floor: 0,02" as a floor of 0 and then a key 2.
            if isinstance(key, int | float) and given[key] is None and before:
                raise ValueError(f"{before} has a comma in its number. Write a point, as in 0.5")
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}
