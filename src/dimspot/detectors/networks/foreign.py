"""An ONNX mask model that dimspot did not export, described from its graph and the user's settings."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.arguments import number, whole
from dimspot.detections import DEFAULT_CLASS
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.specs import USUAL_REACH, USUAL_STRIDE, MaskSpec, foreground
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo
from dimspot.pixels.tiles import round_up

_TRIAL_SIDE = 64


def describe_foreign(
    session: Any,
    path: Path,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    scale: float | None = None,
    logits: bool | None = None,
    output: str | None = None,
    stride: int = USUAL_STRIDE,
) -> ModelInfo:
    """The metadata that the model would have, had dimspot exported it.

    The model is given `(pixels / scale - mean) / std`, in grey or RGB as its input's shape asks.

    Args:
        session: The model in ONNX Runtime.
        path: Its file.
        mean: One number, or one for each channel.
        std: Likewise.
        scale: 255 for a model that was trained on levels from 0 to 1.
        logits: Whether its output needs a sigmoid. By default, a trial run tells.
        output: The name of the output that is the mask, if it has several.
        stride: The input's sides are padded to multiples of this.
    """
    if mean is None or std is None:
        raise DimspotError(
            f"{path} is not a dimspot model. If it is a mask model from elsewhere, give the normalisation "
            "that it was trained with, as in --set mean=101 --set std=34. It then gets (pixels - mean) / std."
        )
    channels, tile, channels_last = _input_layout(session, path)
    means, stds = _per_channel("mean", mean, channels, -1e30), _per_channel("std", std, channels, 1e-30)
    if scale is None and max(stds) < 1:
        raise DimspotError(
            f"A std of {std} suits levels from 0 to 1, and 8-bit frames go up to 255. Give {path} "
            "scale=255 too, or scale=1 if your frames do lie between 0 and 1."
        )
    scale = number("scale", 1 if scale is None else scale, 1e-30)
    names = [each.name for each in session.get_outputs()]
    if (output := names[0] if output is None and len(names) == 1 else str(output)) not in names:
        raise DimspotError(
            f"{path} has the outputs {', '.join(names)}. Name its mask, as in output={names[-1]}."
        )
    if not isinstance(logits, bool | None):
        raise DimspotError(f"logits must be true or false, not {logits!r}.")
    stride = 1 if tile else whole("stride", stride, 1, 1024)
    sides = tile or (round_up(_TRIAL_SIDE, stride),) * 2
    trial = _trial(session, path, output, (1, *sides, channels) if channels_last else (1, channels, *sides))
    if foreground(trial, sides, logits=False) is None:
        raise DimspotError(
            f"{path} gives {trial.shape} for a frame of {sides}, and a mask model gives {(1, 1, *sides)}. "
            "Export it with one score for each pixel."
        )
    inputs = Inputs(
        colour=channels == 3,
        normaliser="fixed",
        mean=tuple(each * scale for each in means),
        std=tuple(each * scale for each in stds),
    )
    # Nearly every pixel is background, so a trained model's logits fall well below 0.
    logits = bool(trial.min() < 0 or trial.max() > 1) if logits is None else logits
    spec = MaskSpec(inputs, stride, USUAL_REACH, tile, logits, channels_last, names.index(output))
    return ModelInfo(path.stem, "masks", [DEFAULT_CLASS], 0.5, asdict(spec))


def _input_layout(session: Any, path: Path) -> tuple[int, tuple[int, int] | None, bool]:
    """The input's channels, its height and width if they are fixed, and whether channels come last."""
    inputs = session.get_inputs()
    shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type == "tensor(float)" else []
    if len(shape) != 4 or not {1, 3} & {shape[1], shape[3]}:
        takes = ", ".join(f"{each.type} {each.shape}" for each in inputs)
        raise DimspotError(f"{path} takes {takes}. A mask model takes one float input of (B, 1 or 3, H, W).")
    last = shape[1] not in (1, 3)
    height, width = shape[1:3] if last else shape[2:]
    fixed = isinstance(height, int) and isinstance(width, int)
    return shape[3 if last else 1], (height, width) if fixed else None, last


def _per_channel(key: str, given: Any, channels: int, least: float) -> list[float]:
    values = [number(key, each, least) for each in (given if np.ndim(given) else [given])]
    if len(values) not in (1, channels):
        raise DimspotError(f"{key} has {len(values)} values, and the model's input has {channels} channels.")
    return values


def _trial(session: Any, path: Path, output: str, shape: tuple[int, ...]) -> Any:
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    try:
        return np.asarray(session.run([output], {session.get_inputs()[0].name: noise})[0])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise DimspotError(
            f"{path} fails on an input of {shape}. Try a larger `stride`. ({error})"
        ) from error
