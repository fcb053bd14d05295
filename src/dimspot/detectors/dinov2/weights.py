"""The weights of DINOv2-small: fetched or copied once, checked by their hash, and then read from a cache."""

import hashlib
import json
import math
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.files import atomic
from dimspot.io.progress import console

PREFIX = "dinov2/"
"""Begins each weight's name, which goes on as in timm. An ONNX graph asks for it by an input of that name."""
LEVELS, STEPS = "/levels", "/steps"
"""After a linear layer's weight, these name its (inputs, outputs) int8 form, and the (outputs,) scales."""
LARGEST_LEVEL = 63
"""With more, a processor without VNNI would overflow, and so give other results than one with it."""
VARIABLE = "DIMSPOT_DINOV2"
"""The environment variable that names a folder with the weights."""
REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
PUBLISHED = {
    88_249_960: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    88_240_510: "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
}
"""The size and SHA-256 of that file, and of timm/vit_small_patch14_dinov2.lvd142m with the same numbers."""
TIMEOUT = 10
"""Seconds of silence from the hub. HF_HUB_DOWNLOAD_TIMEOUT overrides it, as for the hub's own client."""

_TIMM_NAMES = {
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.attention": "attn",
    "attention.output.dense": "attn.proj",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}
_loaded: dict[str, Array] = {}


def dinov2_weights(folder: str | os.PathLike[str] | None = None) -> dict[str, Array]:
    """The weights by name, read once for the process. Only the first use needs a network.

    Args:
        folder: Holds the hub's model.safetensors, or is that file. It is copied to the cache, and so need
            be named only once. By default the weights come from the cache, or else from the folder that
            DIMSPOT_DINOV2 names, or else from the hub.
    """
    if folder is not None:
        content = _from_folder(Path(folder))
        if _verified(cache_file()) is None:
            _store(content)
        _loaded.update(_loaded or _tensors(content))
    elif not _loaded:
        _loaded.update(_tensors(_verified(cache_file()) or _fetched()))
    return _loaded


def cache_file() -> Path:
    """Where the weights are kept."""
    return Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dimspot", "dinov2-small.safetensors"
    )


def _fetched() -> bytes:
    from filelock import FileLock

    with ExitStack() as stack:
        # Of several processes that start together, one fetches. Where there can be no cache, each must.
        with suppress(OSError):
            stack.enter_context(FileLock(cache_file().with_suffix(".lock")))
        if (content := _verified(cache_file())) is None:
            named = os.environ.get(VARIABLE)
            _store(content := _from_folder(Path(named)) if named else _from_hub())
    return content


def _from_folder(folder: Path) -> bytes:
    folder = folder.expanduser()
    # The hub's own client keeps a model's files under snapshots/.
    files = [folder, folder / FILE, *folder.glob(f"snapshots/*/{FILE}")]
    if content := next(filter(None, map(_verified, files)), None):
        return content
    wrong = next(filter(os.path.isfile, files), None)
    cause = f"{wrong} is another model, or damaged or unreadable" if wrong else f"There is no {folder / FILE}"
    raise DimspotError(f"{cause}. Name a folder that holds DINOv2-small, the 88 MB file {_address()}.")


def _from_hub() -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    def failure(cause: object) -> DimspotError:
        return DimspotError(
            f"This model needs DINOv2, which is not on this machine and could not be downloaded ({cause}). "
            f"Go online once, or copy {_address()} into a folder here, and name that once with "
            f"--set dinov2=FOLDER or the environment variable {VARIABLE}."
        )

    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
        raise failure("HF_HUB_OFFLINE is set")
    console.print(f"Downloading DINOv2 ({REPOSITORY}, 88 MB) to {cache_file().parent}. This happens once.")
    try:
        with urlopen(_address(), timeout=float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", TIMEOUT))) as reply:
            content: bytes = reply.read(max(PUBLISHED))
    except (OSError, HTTPException, ValueError) as error:
        raise failure(error) from error
    if not _is_published(content):
        raise failure("what arrived is cut short, or is another file")
    return content


def _address() -> str:
    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    return f"{hub.rstrip('/')}/{REPOSITORY}/resolve/{REVISION}/{FILE}"


def _verified(file: Path) -> bytes | None:
    """The file's content, if it can be read and is a published one."""
    with suppress(OSError):
        if file.stat().st_size in PUBLISHED and _is_published(content := file.read_bytes()):
            return content
    return None


def _is_published(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == PUBLISHED.get(len(content))


def _store(content: bytes) -> None:
    try:
        with atomic(cache_file()) as draft:
            draft.write_bytes(content)
    except OSError as error:
        console.print(
            f"DINOv2 cannot be kept in {cache_file().parent} ({error.strerror}), so the next run must get it "
            "again. Set XDG_CACHE_HOME to a folder that you may write to."
        )


def _tensors(content: bytes) -> dict[str, Array]:
    """A safetensors file is the length of a JSON header, that header, and the tensors' bytes."""
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        for theirs, timms in _TIMM_NAMES.items():
            name = name.replace(theirs, timms)
        values = np.frombuffer(content, "<f4", math.prod(entry["shape"]), start + entry["data_offsets"][0])
        # The copy is aligned, which the file's bytes need not be, and torch wants it writable.
        tensors[PREFIX + name] = values.reshape(entry["shape"]).copy()
    for name in [name for name in tensors if ".query." in name]:
        parts = [tensors.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        tensors[name.replace("query", "qkv")] = np.concatenate(parts)
    tensors.pop(f"{PREFIX}mask_token", None)
    return tensors | _rounded(tensors)


def _rounded(tensors: dict[str, Array]) -> dict[str, Array]:
    rounded = {}
    for name, weight in tensors.items():
        if weight.ndim == 2:
            rounded[name + STEPS] = steps = np.abs(weight).max(axis=1) / LARGEST_LEVEL
            rounded[name + LEVELS] = np.rint(weight.T / steps).astype(np.int8, order="C")
    return rounded
