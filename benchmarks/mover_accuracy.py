"""What `mover` finds: `python benchmarks/mover_accuracy.py DATA [PLOT]`. See docs/results.md."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from moving_scenes import matches, straight_paths, with_spots

import dimspot
from dimspot.io.clips import Clip
from dimspot.pipeline.report.figures import figure
from dimspot.simulate.planting import measure_noise
from dimspot.theory import IntegrationLaw

SIDE, FRAMES, MAX_SPEED = 256, 32, 2
SNRS = (1.0, 1.2, 1.4, 1.6, 1.8, 2.0, 2.2)
COMET = (558, 516)


def detect(frames, **settings):
    return list(dimspot.load("mover", **settings).detect_sequence(frames))


def infrared(folder, noise, goal):
    rng, true, false, count = np.random.default_rng(100), [], [], 0
    for table in sorted(folder.glob("*.csv")):
        frames = [frame for _, frame in dimspot.read_video(table.with_suffix(".mkv"))]
        frames = [
            (each + rng.normal(0, noise, each.shape)).clip(0, 255).round().astype(np.uint8) for each in frames
        ]
        path = pd.read_csv(table)[["x", "y"]].to_numpy()[:, None]
        found = detect(frames)
        for own, other in zip(found, matches(found, path)[1], strict=True):
            true += list(own.scores[~np.isin(own.centres[:, 0], other.centres[:, 0])])
            false += list(other.scores)
        count += len(frames)
    allowed = [*sorted(false, reverse=True), 0][min(int(goal * count), len(false))]
    print(
        f"Infrared sequences, noise {noise}: Pd {len(true) / count:.1%} "
        f"at {len(false) / count:.2f} false alarms a frame. "
        f"Above a score of {allowed:.0f}, Pd {np.sum(np.array(true) > allowed) / count:.1%} at {goal}."
    )


def white_noise(plot):
    rng, shape, shares = np.random.default_rng(101), (SIDE, SIDE), []
    for snr in SNRS:
        hits = []
        for _ in range(10):
            paths = straight_paths(rng, 10, range(FRAMES), shape, (0.5, MAX_SPEED))
            frames = with_spots(rng.normal(0, 1, (FRAMES, *shape)), paths, snr / np.sqrt(np.pi))
            hits.append(matches(detect(frames, max_speed=MAX_SPEED), paths)[0])
        shares.append(np.mean(hits))
    law = IntegrationLaw(SIDE**2, MAX_SPEED)
    needed, ideal = np.interp(0.9, np.maximum.accumulate(shares), SNRS), law.needed_snr(0.9, FRAMES)
    print(
        "White noise:", ", ".join(f"SNR {snr}: {share:.1%}" for snr, share in zip(SNRS, shares, strict=True))
    )
    print(f"Pd 90% needs {needed:.2f}, {20 * np.log10(needed / ideal):.2f} dB above the ideal {ideal:.2f}.")
    with figure(plot, (5.5, 3.4)) as drawing:
        axes, fine = drawing.subplots(), np.linspace(SNRS[0], SNRS[-1], 100)
        axes.plot(fine, [law.pd(snr, FRAMES) for snr in fine], label="The ideal, by dimspot theory")
        axes.plot(SNRS, shares, marker="o", label="mover")
        axes.set(
            title=f"Pd over {FRAMES} frames of white noise", xlabel="Matched SNR in one frame", ylabel="Pd"
        )
        axes.legend()


def false_alarms():
    rng, count = np.random.default_rng(202), 5000
    for asked in (1, 0.1):
        found = detect(
            (rng.normal(0, 1, (128, 128)) for _ in range(count)), false_alarms=asked, max_speed=MAX_SPEED
        )
        print(f"Asked for {asked} false alarms a frame: {sum(map(len, found)) / count:.3f}.")


def neossat(folder):
    read = list(Clip("neossat", tuple(sorted(folder.glob("*.fits"))), "sequence").frames())
    times = np.array([frame.time for frame in read])
    noise = np.median([measure_noise(*pair) for pair in pairwise(frame.pixels[:700] for frame in read)])
    print(f"NEOSSat's median noise from frame to frame: {noise:.0f}.")
    for seed in (103, 104, 105):
        paths = straight_paths(
            np.random.default_rng(seed), 20, times / np.median(np.diff(times)), (700, 1000), (1.5, 4)
        )
        frames = with_spots(
            [frame.pixels for frame in read], paths := paths + np.array([40, 0]), 2.5 * noise, 1.2
        )
        found = detect(map(dimspot.TimedFrame, frames, times))
        hits, _ = matches(found, paths)
        # A detection a few pixels off its mover is a miss, but no track of its own.
        others = [
            own[(np.linalg.norm(own.centres[:, None] - places, axis=2) > 10).all(axis=1)]
            for own, places in zip(found, paths, strict=True)
        ]
        others = dimspot.Detections.join(others)
        comet, trail = np.hypot(*(others.centres - COMET).T) < 8, others.boxes[:, 2] > 500
        tracks = len(set(others.scores[~comet & ~trail]))  # A track has one score.
        print(
            f"NEOSSat: {np.sum(hits.mean(axis=0) >= 0.5)} of 20 movers ({hits.mean():.0%} of their places), "
            f"{tracks} false tracks, the comet in {comet.sum()} frames, the trail in {trail.sum()}."
        )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    infrared(data / "infrared-video", 0, 0.05)
    infrared(data / "infrared-video", 20, 0.1)
    neossat(data / "space" / "neossat")
    white_noise(Path(sys.argv[2] if sys.argv[2:] else "mover-pd.png"))
    false_alarms()
