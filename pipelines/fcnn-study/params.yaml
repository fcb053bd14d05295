# Yang, Zhou, Zheng and Li's F-CNN against three filters and its own ablations. See docs/studies.md.
data: ../../data/raw  # Holds infrared/ and aerial/.
preset: laptop  # Or paper.
network: fcnn
seed: 0

simulate:
  simulated: {scene: infrared, clips: 500, frames: 1, scr: [2, 12]}

datasets:
  simulated: {source: data/simulated/simulated}
  sirst: {source: data/raw/infrared/sirst, train_with: {irstd-1k: 0.4}}
  irstd-1k: {source: data/raw/infrared/irstd-1k}
  drones: {source: data/raw/aerial, include: visible, clips: visible-clips.csv, step: 80}

inject: {}
split: {train: 7, val: 1, test: 2}
priors: {}

models:
  # As in the paper, these learn from simulated targets alone.
  fcnn: &fcnn {detector: fcnn, dataset: simulated, width: 0.25, epochs: 4, steps: 600}
  fcnn-again: *fcnn
  no-recursion: {<<: *fcnn, settings: {recursions: 1}}
  no-focal: {<<: *fcnn, settings: {focal_weight: 0}}
  no-dice: {<<: *fcnn, settings: {dice_weight: 0}}
  aagd: {detector: aagd, dataset: simulated}
  log: {detector: log, dataset: simulated}
  mpcm: {detector: mpcm, dataset: simulated}
  spotter: &spotter {detector: spotter, dataset: simulated, epochs: 4, steps: 600}

  fcnn-sirst: {<<: *fcnn, dataset: sirst}
  aagd-sirst: {detector: aagd, dataset: sirst}
  log-sirst: {detector: log, dataset: sirst}
  mpcm-sirst: {detector: mpcm, dataset: sirst}
  spotter-sirst: {<<: *spotter, dataset: sirst}

  # These targets are dark and some 28 pixels across, so the filters are turned over and made three times as large.
  fcnn-drones: {<<: *fcnn, dataset: drones}
  aagd-drones: {detector: aagd, dataset: drones, settings: {polarity: dark, sizes: [9, 15, 21, 27], outer: 57}}
  log-drones: {detector: log, dataset: drones, settings: {polarity: dark, sigmas: [3, 4.5, 6.75]}}
  mpcm-drones: {detector: mpcm, dataset: drones, settings: {polarity: dark, sizes: [9, 15, 21]}}
  spotter-drones: {<<: *spotter, dataset: drones}

repeats: {fcnn-again: fcnn}

tests:
  simulated: [fcnn, fcnn-again, no-recursion, no-focal, no-dice, aagd, log, mpcm, spotter]
  sirst: [fcnn, fcnn-again, fcnn-sirst, aagd-sirst, log-sirst, mpcm-sirst, spotter-sirst]
  drones: [fcnn, fcnn-drones, aagd-drones, log-drones, mpcm-drones, spotter-drones]

metrics: [scrg, bsf, bsf_local, ap_centre, iou, pd, fa]
curve: roc

claims:
  It beats the filters on simulated frames:
    {model: fcnn, rivals: [aagd, log, mpcm], tests: [simulated], metrics: &claimed [scrg, bsf, ap_centre]}
  It beats them on real infrared images:
    {model: fcnn, rivals: &real [aagd-sirst, log-sirst, mpcm-sirst], tests: [sirst], metrics: *claimed}
  It beats them there once trained on real images: {model: fcnn-sirst, rivals: *real, tests: [sirst], metrics: *claimed}
  It beats them on visible frames:
    {model: fcnn, rivals: &visible [aagd-drones, log-drones, mpcm-drones], tests: [drones], metrics: *claimed}
  It beats them there once trained on visible frames:
    {model: fcnn-drones, rivals: *visible, tests: [drones], metrics: *claimed}
  The recursion adds a point: {model: fcnn, rivals: [no-recursion], tests: [simulated], metrics: [iou], by: 0.01}
  The focal term adds a point: {model: fcnn, rivals: [no-focal], tests: [simulated], metrics: [iou], by: 0.01}
  The Dice term adds a point: {model: fcnn, rivals: [no-dice], tests: [simulated], metrics: [iou], by: 0.01}

costs: {}
