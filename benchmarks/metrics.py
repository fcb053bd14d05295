"""Each metric beside peers that must give the same figures, in Python and as `dimspot score`."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import faster_coco_eval
import hotcoco
import label_files
import numpy as np
import py_irstd_metrics as irstd
import py_sod_metrics as sod
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import Row, python, versus

from dimspot.detections import Detections
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.clutter import ClutterTally, contrast
from dimspot.evaluation.metrics.pixel import MapTally, MaskTally
from dimspot.evaluation.metrics.roc import Sweep

EVALUATORS = {
    "hotcoco": (hotcoco.COCO, hotcoco.COCOeval),
    "faster-coco-eval": (faster_coco_eval.COCO, faster_coco_eval.COCOeval_faster),
    "pycocotools": (COCO, COCOeval),
}
BOX_SCRIPT = """from {0} import COCO, COCOeval{1} as Eval
truth = COCO("truth/coco.json"); e = Eval(truth, truth.loadRes("found.json"), "bbox")
e.evaluate(); e.accumulate(); e.summarize()"""
MASK_SCRIPT = """import os, cv2, py_irstd_metrics as m
tallies = m.CMMetrics(metric_handlers={"iou": m.IoUHandler()}), m.ProbabilityDetectionAndFalseAlarmRate()
for name in os.listdir("true"):
    found, truth = cv2.imread("found/" + name, 0) / 255, cv2.imread("true/" + name, 0) > 0
    for tally in tallies: tally.update(found, truth)"""


def _maps(count: int, width: int, height: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """True masks of a few blobs, and noisy probabilities that hit some, miss some and add others."""
    rng, frames = np.random.default_rng(0), []
    for _ in range(count):
        points = np.zeros((height, width), np.float32)
        points.flat[rng.choice(points.size, 4)] = rng.uniform(8, 25, 4)
        clean = cv2.GaussianBlur(points, (0, 0), 1.5)
        noise = cv2.GaussianBlur(rng.normal(0, 0.45, points.shape).astype(np.float32), (0, 0), 1)
        frames.append((clean > 0.3, np.clip(0.6 * clean + noise, 0, 1)))
    return frames


def _fed(tally, add: str, frames):
    for frame in frames:
        getattr(tally, add)(*frame)
    return tally


def _pixel_rows(frames) -> Iterator[Row]:
    size = f"{len(frames)} frames of {frames[0][0].shape[1]} x {frames[0][0].shape[0]}"
    swapped = [frame[::-1] for frame in frames]
    targets = [(Detections.from_mask(truth), scores) for truth, scores in frames]

    def masks():
        return [*_fed(MaskTally(), "add", ((truth, map_ > 0.5) for truth, map_ in frames)).metrics().values()]

    def their_masks():
        pixels = irstd.CMMetrics(metric_handlers={"iou": irstd.IoUHandler(sample_based=False)})
        pd, fa = _fed(irstd.ProbabilityDetectionAndFalseAlarmRate(), "update", swapped).get().values()
        return [float(_fed(pixels, "update", swapped).get()["iou"]["binary"]), pd.item(), fa.item() * 1e6]

    def maps():
        return _fed(MapTally(), "add", frames).metrics()["mae"]

    def their_maps():
        best = sod.FmeasureV2({"f": sod.FmeasureHandler(with_dynamic=True, with_adaptive=False, beta=0.3)})
        as_given = [(*frame, False) for frame in swapped]
        _fed(best, "step", as_given).get_results()
        return _fed(sod.MAE(), "step", as_given).get_results()["mae"]

    def clutter():
        tally = ClutterTally()
        for (mask, image), (truth, _) in zip(frames, targets, strict=True):
            pairs = [(contrast(image, mask, box), contrast(image, mask, box)) for box in truth.boxes.tolist()]
            tally.add(image, image, pairs)
        return tally.metrics()

    np.testing.assert_allclose([*masks(), maps()], [*their_masks(), their_maps()], rtol=1e-6)
    yield versus(f"`iou` `pd` `fa`, {size}", masks, {"PyIRSTDMetrics": their_masks})
    yield versus(f"`f_max` `mae`, {size}", maps, {"PySODMetrics": their_maps})
    yield versus(
        f"ROC and `ap_centre`, {size}",
        lambda: _fed(Sweep(probabilities=True), "add_map", targets).curve(),
        {"PyIRSTDMetrics": lambda: _fed(irstd.ProbabilityDetectionAndFalseAlarmRate(2), "update", swapped)},
        note="at 1,003 thresholds, and the peer at 2",
    )
    spreads = {"two deviations a frame in NumPy": lambda: [(each.std(), each.std()) for _, each in frames]}
    yield versus(f"`scrg` `bsf`, {size}", clutter, spreads, None)


def _box_rows(count: int, folder: Path) -> Iterator[Row]:
    """Each label has a detection near it, and four that stray further."""
    rng, labels, pairs, results = np.random.default_rng(0), label_files.frames(count), [], []
    for image, rows in enumerate(map(np.array, labels)):
        found, stray = rows.repeat(5, axis=0), np.tile([1, 6, 6, 6, 6], len(rows))
        found[:, 1:3] += rng.normal(0, stray[:, None], (len(found), 2))
        scores = rng.random(len(found)) ** stray
        names = np.take(label_files.CLASSES, rows[:, 0].astype(int))
        truth = Detections.from_boxes(rows[:, 1:], names)
        pairs.append((truth, Detections.from_boxes(found[:, 1:], names.repeat(5), scores)))
        for (kind, *box), score in zip(found.tolist(), scores.tolist(), strict=True):
            results.append({"image_id": image, "category_id": int(kind), "bbox": box, "score": score})
    file = str(label_files.write(folder / "truth", label_files.coco(labels)))
    (folder / "found.json").write_text(json.dumps(results))

    def theirs(evaluator, truth, found):
        coco = evaluator(truth, found, "bbox")
        coco.params.areaRng, coco.params.areaRngLbl, coco.params.maxDets = [[0, 1e10]], ["all"], [100]
        coco.evaluate()
        coco.accumulate()
        return np.mean(coco.eval["precision"])

    def ours():
        return _fed(BoxTally(), "add", pairs).result()[0]["ap"]

    size, peers = f"{len(results):,} boxes in {count:,} frames", {}
    for name, (reader, evaluator) in EVALUATORS.items():
        peers[name] = partial(theirs, evaluator, truth := reader(file), truth.loadRes(f"{folder}/found.json"))
    np.testing.assert_allclose(ours(), peers["hotcoco"](), rtol=1e-9)
    yield versus(f"`ap` `ap50` `ap75`, {size}", ours, peers)
    yield versus(
        f"Matching for `target_f1`, {size}",
        lambda: _fed(Sweep(probabilities=True), "add_detections", pairs).metrics(),
        {"the distances alone": lambda: [np.hypot(*(a.centres[:, None] - b.centres).T) for a, b in pairs]},
        None,
    )
    scripts = {"hotcoco": ("hotcoco", ""), "faster-coco-eval": ("faster_coco_eval", "_faster")}
    yield versus(
        f"`dimspot score` on COCO, {size}",
        python("-m", "dimspot", "score", "found.json", "--truth", "truth", folder=folder),
        {name: python("-c", BOX_SCRIPT.format(*words), folder=folder) for name, words in scripts.items()},
        note="with the target metrics and curves too",
    )


def _mask_command(frames, folder: Path) -> Row:
    for name, masks in (("true", (truth for truth, _ in frames)), ("found", (m > 0.5 for _, m in frames))):
        (folder / name).mkdir()
        for at, mask in enumerate(masks):
            cv2.imwrite(folder / name / f"{at}.png", mask * np.uint8(255))
    return versus(
        f"`dimspot score` on masks, {len(frames)} frames of 512 x 512",
        python("-m", "dimspot", "score", "found", "--truth", "true", folder=folder),
        {"PyIRSTDMetrics": python("-c", MASK_SCRIPT, folder=folder)},
        note="with all other metrics too",
    )


def rows() -> Iterator[Row]:
    cv2.setNumThreads(1)
    for shape, frames, masks in (((256, 256), 100, 10), ((1920, 1080), 5000, 200)):
        yield from _pixel_rows(_maps(4, *shape))
        with tempfile.TemporaryDirectory() as folder:
            yield from _box_rows(frames, Path(folder))
            yield _mask_command(_maps(10, 512, 512) * (masks // 10), Path(folder))
