"""YOLO26n, run in processes of its own, offline. Untrained weights take as long as trained ones."""

import os
import subprocess
import sys
from pathlib import Path

PEERS = Path(__file__).parents[1] / ".venv-peers"


def run(program: str, folder: Path) -> None:
    settings = {"PYTHONPATH": str(PEERS), "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    environment = os.environ | settings | {"YOLO_CONFIG_DIR": str(folder)}
    subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, check=True, capture_output=True
    )


def export(folder: Path, shapes: list[tuple[int, int]]) -> list[Path]:
    """An ONNX file for each (H, W), as Ultralytics exports it, and `yolo26n.pt`."""
    program = f"""
import os
from ultralytics import YOLO
YOLO("yolo26n.yaml").save("yolo26n.pt")
for number, shape in enumerate({shapes}):
    os.rename(YOLO("yolo26n.pt").export(format="onnx", imgsz=shape, simplify=False), f"{{number}}.onnx")
"""
    run(program, folder)
    return [folder / f"{number}.onnx" for number in range(len(shapes))]


def predict(folder: Path, video: Path) -> None:
    """The `yolo predict` command, without the drawing that it does by default."""
    command = f"yolo predict model=yolo26n.pt source={video.name} save=False verbose=False"
    run(f"from ultralytics.cfg import entrypoint; entrypoint({command!r})", folder)
