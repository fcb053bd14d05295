"""The same random boxes in each label format. A writer returns its files' texts by name."""

import json
from pathlib import Path

import numpy as np

WIDTH, HEIGHT = 640, 512
CLASSES = ("bird", "drone", "plane")
Frames = list[list[tuple[int, float, float, float, float]]]
"""The class, x, y, w and h of each frame's boxes."""


def frames(count: int) -> Frames:
    """One to three boxes in each."""
    rng = np.random.default_rng(count)
    boxes = iter(rng.uniform((0, 0, 3, 3), (600, 470, 40, 40), (3 * count, 4)).round(1).tolist())
    kinds = iter(rng.integers(0, len(CLASSES), 3 * count).tolist())
    return [[(next(kinds), *next(boxes)) for _ in range(size)] for size in rng.integers(1, 4, count)]


def write(folder: Path, files: dict[str, str]) -> Path:
    """Returns the first file."""
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder / next(iter(files))


def _rows(frames: Frames) -> list[tuple]:
    return [(frame, *box) for frame, boxes in enumerate(frames) for box in boxes]


def coco(frames: Frames) -> dict[str, str]:
    images = [
        {"id": at, "file_name": f"{at}.png", "width": WIDTH, "height": HEIGHT} for at in range(len(frames))
    ]
    boxes = [
        {
            "id": at,
            "image_id": frame,
            "category_id": kind,
            "bbox": box,
            "area": round(box[2] * box[3], 2),
            "iscrowd": 0,
        }
        for at, (frame, kind, *box) in enumerate(_rows(frames), 1)
    ]
    categories = [{"id": at, "name": name} for at, name in enumerate(CLASSES)]
    return {"coco.json": json.dumps({"images": images, "annotations": boxes, "categories": categories})}


def csv(frames: Frames) -> dict[str, str]:
    lines = (f"{frame},{x},{y},{w},{h},{CLASSES[kind]}\n" for frame, kind, x, y, w, h in _rows(frames))
    return {"clip.csv": "frame,x,y,w,h,class\n" + "".join(lines)}


def mot(frames: Frames) -> dict[str, str]:
    lines = (f"{frame + 1},1,{x},{y},{w},{h},1,{kind + 1},1\n" for frame, kind, x, y, w, h in _rows(frames))
    return {"gt.txt": "".join(lines)}


def yolo(frames: Frames) -> dict[str, str]:
    def line(kind, x, y, w, h):
        return (
            f"{kind} {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} {w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
        )

    texts = {f"{at}.txt": "".join(line(*box) for box in boxes) for at, boxes in enumerate(frames)}
    return {"data.yaml": f"nc: {len(CLASSES)}\nnames: [{', '.join(CLASSES)}]\n"} | texts


def voc(frames: Frames) -> dict[str, str]:
    def target(kind, x, y, w, h):
        corners = f"<xmin>{x:.0f}</xmin><ymin>{y:.0f}</ymin><xmax>{x + w:.0f}</xmax><ymax>{y + h:.0f}</ymax>"
        return f"<object><name>{CLASSES[kind]}</name><bndbox>{corners}</bndbox></object>"

    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height><depth>1</depth></size>"
    return {
        f"{at}.xml": f"<annotation><filename>{at}.png</filename>{size}"
        f"{''.join(target(*box) for box in boxes)}</annotation>"
        for at, boxes in enumerate(frames)
    }


def cvat(frames: Frames) -> dict[str, str]:
    def shape(kind, x, y, w, h):
        return f'<box label="{CLASSES[kind]}" xtl="{x}" ytl="{y}" xbr="{x + w:.1f}" ybr="{y + h:.1f}"/>'

    images = "\n".join(
        f'<image id="{at}" name="{at}.png" width="{WIDTH}" height="{HEIGHT}">'
        f"{''.join(shape(*box) for box in boxes)}</image>"
        for at, boxes in enumerate(frames)
    )
    return {"annotations.xml": f"<annotations><version>1.1</version>{images}</annotations>"}


def label_studio(frames: Frames) -> dict[str, str]:
    def result(kind, *box):
        shares = np.multiply(box, [100 / WIDTH, 100 / HEIGHT] * 2).tolist()
        value = dict(zip(("x", "y", "width", "height"), shares, strict=True), rectanglelabels=[CLASSES[kind]])
        return {"type": "rectanglelabels", "original_width": WIDTH, "original_height": HEIGHT, "value": value}

    tasks = [
        {
            "id": at,
            "data": {"image": f"{at}.png"},
            "annotations": [{"result": [result(*box) for box in boxes]}],
        }
        for at, boxes in enumerate(frames)
    ]
    return {"export.json": json.dumps(tasks)}
