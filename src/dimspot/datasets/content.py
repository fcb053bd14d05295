"""What frames show, in a form that outlives their names: for model files and the record of the splits."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dimspot.datasets import hashing
from dimspot.errors import DimspotError

FORMAT = 1
DIGEST_BYTES = 6

Record = Mapping[str, Any]
"""A `Content` as JSON."""


@dataclass(frozen=True)
class Content:
    digests: frozenset[bytes] = frozenset()
    """Equal for identical frames."""
    hashes: frozenset[bytes] = frozenset()
    """Perceptual: close for frames that look alike."""

    @classmethod
    def join(cls, parts: Iterable["Content"]) -> "Content":
        parts = list(parts)
        return cls(
            frozenset().union(*(part.digests for part in parts)),
            frozenset().union(*(part.hashes for part in parts)),
        )

    def record(self) -> dict[str, Any]:
        return {"format": FORMAT, "digests": _encode(self.digests), "hashes": _encode(self.hashes)}

    @classmethod
    def from_record(cls, record: Record) -> "Content":
        if record["format"] > FORMAT:
            raise DimspotError("A record of training frames is from a newer dimspot. Upgrade dimspot.")
        return cls(_decode(record["digests"], DIGEST_BYTES), _decode(record["hashes"], hashing.BYTES))


def join_records(records: Iterable[Record | None]) -> dict[str, Any]:
    """One record of all that `records` hold. A model that has no record stands as None, and adds nothing."""
    return Content.join(Content.from_record(record) for record in records if record).record()


def _encode(items: Iterable[bytes]) -> str:
    return base64.b64encode(b"".join(sorted(items))).decode()


def _decode(text: str, size: int) -> frozenset[bytes]:
    data = base64.b64decode(text)
    return frozenset(data[at : at + size] for at in range(0, len(data), size))
