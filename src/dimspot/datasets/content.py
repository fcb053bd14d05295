"""What frames show, in a form that outlives their names: for model files and the history of the splits."""

import base64
import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dimspot.datasets import hashing
from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.pixels import grey

FORMAT = 1
DIGEST_BYTES, SIDE_BYTES = 6, 2
KEYFRAME_BITS = 8
"""A frame's hash is kept if it differs from the last one kept by more. That leaves 12 bits for a copy."""
SAMPLED_DIGESTS = 32
"""How many of a clip's digests a record keeps."""

Record = Mapping[str, Any]
"""A `Content` as JSON."""


class Signature(NamedTuple):
    """What one frame, or one tile of it, is known by."""

    digest: bytes | None
    hash: bytes | None
    cut: bytes | None = None


def signature(pixels: Array, cut: bytes | None = None) -> Signature:
    """That of an (H, W) or (H, W, bands) frame. `cut` comes from `cut_of`, for a tile."""
    if is_flat(pixels):
        return Signature(None, None, cut)
    return Signature(_digest(pixels), hashing.perceptual_hash(pixels), cut)


def cut_of(pixels: Array, side: int) -> bytes | None:
    """What the tiles of side `side` have in common that are cut from the frame `pixels`."""
    return None if is_flat(pixels) else _digest(pixels) + side.to_bytes(SIDE_BYTES)


def is_flat(pixels: Array) -> bool:
    """Whether all pixels that are not NaN are equal. Two such frames are no copies of each other."""
    return not np.fmin.reduce(pixels, axis=None) < np.fmax.reduce(pixels, axis=None)


def _digest(pixels: Array) -> bytes:
    # A grey picture is often saved as RGB, and is then still the same picture.
    values = grey(pixels) if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,) else pixels
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()[:DIGEST_BYTES]


@dataclass(frozen=True, slots=True)
class Content:
    """What a clip, a group or a whole split shows."""

    digests: frozenset[bytes] = frozenset()
    """Of the frames' pixels: equal for identical frames."""
    hashes: frozenset[bytes] = frozenset()
    """Of the keyframes: close for frames that look alike."""
    cuts: frozenset[bytes] = frozenset()
    """For tiles: the digest of each whole frame, followed by the tiles' side."""

    @classmethod
    def of(cls, signatures: Sequence[Signature]) -> "Content":
        """That of consecutive frames."""
        keyframes: list[bytes] = []
        for found in filter(None, (each.hash for each in signatures)):
            if not keyframes or hashing.distance(found, keyframes[-1]) > KEYFRAME_BITS:
                keyframes.append(found)
        return cls(
            frozenset(each.digest for each in signatures if each.digest),
            frozenset(keyframes),
            frozenset(each.cut for each in signatures if each.cut),
        )

    @classmethod
    def join(cls, parts: Iterable["Content"]) -> "Content":
        fields = zip(*((part.digests, part.hashes, part.cuts) for part in parts), strict=True)
        return cls(*(frozenset().union(*sets) for sets in fields))

    def sampled(self) -> "Content":
        """With only its lowest digests. They are a random sample, by which the whole is known again."""
        digests, cuts = (frozenset(heapq.nsmallest(SAMPLED_DIGESTS, x)) for x in (self.digests, self.cuts))
        return replace(self, digests=digests, cuts=cuts)

    def record(self) -> dict[str, Any]:
        fields = {"digests": self.digests, "hashes": self.hashes, "cuts": self.cuts}
        texts = {key: base64.b64encode(b"".join(sorted(items))).decode() for key, items in fields.items()}
        return {"format": FORMAT, **texts}

    @classmethod
    def from_record(cls, record: Record) -> "Content":
        """Raises DimspotError for a record that is damaged, or from a newer dimspot."""
        sizes = {"digests": DIGEST_BYTES, "hashes": hashing.BYTES, "cuts": DIGEST_BYTES + SIDE_BYTES}
        try:
            if record["format"] > FORMAT:
                raise DimspotError("A record of frames is from a newer dimspot. Upgrade dimspot.")
            return cls(*(_decode(record[key], size) for key, size in sizes.items()))
        except (KeyError, TypeError, ValueError) as error:
            raise DimspotError(
                f"A record of frames is damaged ({error!r}). Restore the model or file that holds it."
            ) from error


def _decode(text: str, size: int) -> frozenset[bytes]:
    return frozenset(np.frombuffer(base64.b64decode(text, validate=True), f"V{size}").tolist())


def join_records(records: Iterable[Record | None]) -> dict[str, Any]:
    """One record of all that `records` hold. A model that has no record stands as None, and adds nothing."""
    return Content.join(Content.from_record(record) for record in records if record).record()


def alike(queries: Sequence[Content], known: Sequence[Content]) -> Array:
    """(N, 3) rows of a position in `queries`, one in `known`, and the bits between them, closest first.

    Of many contents that are alike, each is paired with some, and not with all.
    """
    askers, holders = (
        np.repeat(np.arange(len(side)), [len(content.hashes) for content in side])
        for side in (queries, known)
    )
    hashes = (b"".join(b"".join(sorted(content.hashes)) for content in side) for side in (queries, known))
    shape = (len(queries) or 1, len(known) or 1, hashing.ALIKE + 1)
    batches = [
        np.ravel_multi_index((askers[query], holders[match], bits), shape)
        for query, match, bits in hashing.close_pairs(*hashes)
    ]
    codes = np.sort(np.concatenate([np.empty(0, int), *batches]))
    codes = codes[np.diff(codes // shape[2], prepend=-1) > 0]
    return np.column_stack(np.unravel_index(codes[np.argsort(codes % shape[2], kind="stable")], shape))


def distances(queries: Sequence[Content], known: Content) -> Array:
    """(N,) the bits between each query and the closest frame of `known`; infinite where none is alike."""
    least, rows = np.full(len(queries), np.inf), alike(queries, [known])
    least[rows[:, 0]] = rows[:, 2]
    return least


def seen_in(groups: Mapping[str, Content], seen: Content, apart: Content) -> set[str]:
    """The groups that hold a frame of `seen`, or a near-copy of one.

    Args:
        groups: The content of each group of one split.
        seen: What a model was trained on.
        apart: The data set's other splits. Where they hold a frame about as alike, the split was meant to
            divide that scene, as a published one or that of one fixed camera does, and the group is kept.
    """
    to_seen = distances(list(groups.values()), seen)
    near = {name: bits for name, bits in zip(groups, to_seen, strict=True) if bits <= hashing.ALIKE}
    to_apart = distances([groups[name] for name in near], apart)
    copies = {name for name, other in zip(near, to_apart, strict=True) if 2 * near[name] < other}
    sides: dict[bytes, set[bytes]] = defaultdict(set)
    for digest, side in _tilings(seen):
        sides[digest].add(side)

    def recut(content: Content) -> bool:
        return any(sides.get(digest, set()) - {side} for digest, side in _tilings(content))

    return copies | {name for name, own in groups.items() if own.digests & seen.digests or recut(own)}


def _tilings(content: Content) -> list[tuple[bytes, bytes]]:
    """Each frame's digest, and the side of the tiles that it was cut into, which is empty for none."""
    cuts = [(cut[:DIGEST_BYTES], cut[DIGEST_BYTES:]) for cut in content.cuts]
    return cuts + [(digest, b"") for digest in content.digests]
