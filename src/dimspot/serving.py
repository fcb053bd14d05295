"""A detector as `mlflow.pyfunc` loads it and `mlflow models serve` runs it."""

import base64
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import PythonModel

from dimspot.detections import Array, Detections
from dimspot.detectors.catalog import load
from dimspot.errors import DimspotError
from dimspot.io.images import IMAGE_SUFFIXES, open_pages

_COLUMNS = ("frame", "x", "y", "w", "h", "cx", "cy", "score", "class")


class ServedDetector(PythonModel):
    """Every registered version imports this class by name, so it must stay here."""

    # MLflow would turn the type hints of `predict` into a schema, and warns where there are none.
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self._detector = load(Path(context.artifacts["model"]))

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """Detect in the frames of a request. Several frames are taken as consecutive.

        Args:
            context: MLflow's.
            model_input: An (H, W), (H, W, bands) or (frames, H, W, bands) array, a list of frames, or a table
                whose column `image` holds files in base64 and whose column `name` may hold their names.
            params: Unused.

        Returns:
            A table with a row for each detection: frame, x, y, w, h, cx, cy (in pixels), score and class.
        """
        try:
            per_frame = list(self._detector.detect_sequence(_frames(model_input)))
        except DimspotError as error:
            # The server passes on the message of no other kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from error
        found = Detections.join(per_frame)
        frames = np.repeat(np.arange(len(per_frame)), [len(part) for part in per_frame])
        columns = [frames, *found.boxes.T, *found.centres.T, found.scores, found.classes]
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _frames(request: Any) -> Iterator[Array]:
    if isinstance(request, pd.DataFrame) and "image" in request:
        for number, row in enumerate(request.to_dict("records")):
            yield from _file_frames(row["image"], str(row.get("name", "")), number)
    elif isinstance(request, list) and all(isinstance(item, np.ndarray) for item in request):
        yield from request
    elif isinstance(request, np.ndarray | list):
        try:
            pixels = _narrowed(np.asarray(request))
        except ValueError as error:
            raise DimspotError("Every row of pixels must have the same length.") from error
        yield from pixels if pixels.ndim == 4 else [pixels]
    else:
        raise DimspotError("Send an array of pixels, or a table whose column `image` holds files in base64.")


def _narrowed(pixels: Array) -> Array:
    """JSON's whole numbers arrive in 64 bits, and colour turns to grey a little differently in each type."""
    if pixels.dtype != np.int64 or not pixels.size or pixels.min() < 0 or pixels.max() > 65535:
        return pixels
    return pixels.astype(np.min_scalar_type(pixels.max()))


def _file_frames(content: Any, name: str, number: int) -> Iterator[Array]:
    try:
        data = content if isinstance(content, bytes) else base64.b64decode(content)
    except (ValueError, TypeError) as error:
        raise DimspotError(f"Row {number}: `image` is not a file's content in base64.") from error
    # All but FITS and NumPy files are known by their content.
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if name.lower().endswith(suffix)), ".tiff")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"image{suffix}")
        path.write_bytes(data)
        try:
            with open_pages(path) as pages:
                yield from (page() for page in pages)
        except DimspotError as error:
            raise DimspotError(str(error).replace(str(path), f"Row {number}")) from error
