"""The base of every block of params.yaml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from dimspot.errors import suggest


class Settings(BaseModel):
    """Frozen, and strict about keys. A key left empty counts as not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}
