# The papers' full widths and schedules, on simulated scenes. This needs a GPU.
seed: 0

simulate:
  infrared: {scene: infrared, clips: 500, frames: 8, scr: [2, 12]}
  aerial: {scene: aerial, clips: 1300, frames: 10}
  # Put Tycho-2 in data/catalogues and add `catalogue: tycho2.csv.gz` for the paper's own stars.
  space: {scene: space, clips: 200, frames: 10, area: [16, 50]}

datasets:
  infrared: {source: data/simulated/infrared, step: 1}
  aerial: {source: data/simulated/aerial, step: 1}
  space: {source: data/simulated/space, step: 1, neighbours: 1}

inject: {}

split: {train: 8, val: 1, test: 1}

priors:
  aerial: {clusters: 3}

models:
  fcnn:
    detector: fcnn
    dataset: infrared
    width: 1
    crop: 48
    epochs: 100
    steps: 250  # 8,000 patches an epoch.
    batch_size: 32
    learning_rate: 0.0001
    schedule: constant
    weight_decay: 0.0001
  aagd: {detector: aagd, dataset: infrared}
  log: {detector: log, dataset: infrared}
  mpcm: {detector: mpcm, dataset: infrared}
  sti:
    detector: sti
    dataset: aerial
    width: 1
    pretrained: true
    size: 300
    crop: 0
    epochs: 200
    steps: 0
    batch_size: 16
    learning_rate: 0.0001
    schedule: constant
  debris-fcn:
    detector: debris-fcn
    dataset: space
    width: 1
    pretrained: true
    crop: 0
    epochs: 100  # The paper gives none.
    steps: 0
    batch_size: 5
    optimizer: sgd
    learning_rate: 0.00001
    schedule: polynomial

promote:
  fcnn: {metric: iou, margin: 0.002, floor: 0.02}
  sti: {metric: ap50, margin: 0.002, floor: 0.02}
  debris-fcn: {metric: f_max, margin: 0.002, floor: 0.05}
