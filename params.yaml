# The default project. The papers' three networks, narrowed for a laptop, and our own spotter are trained on
# simulated scenes, with three filters to beat. A fourth scene has targets that only `mover` finds.
# Every key is explained in dimspot's docs/params.md.
seed: 0

# Scenes written to data/simulated/<name>.
simulate:
  infrared: {scene: infrared, clips: 120, frames: 5, scr: [2, 12]}
  aerial: {scene: aerial, clips: 150, frames: 5}
  space: {scene: space, clips: 50, frames: 4, area: [16, 50]}
  # Targets too dim for any one frame, from a moving camera with a flawed sensor.
  dim:
    scene: space
    kind: movers
    clips: 9
    frames: 40
    width: 160
    height: 160
    targets: 2
    peak: [1.2, 1.6]
    sigma: [1, 1.3]
    speed: [1, 2.5]
    pan: [0, 0.5]
    shake: 0.3
    pattern: 1
    stuck: 4
    blinking: 4

# Folders of footage and labels. Add yours as `mine: {source: data/raw/mine}`.
datasets:
  infrared: {source: data/simulated/infrared, step: 1}
  aerial: {source: data/simulated/aerial, step: 1}
  space: {source: data/simulated/space, step: 1, neighbours: 1}
  dim: {source: data/simulated/dim, step: 1}  # mover adds up every frame, so none may be skipped.

# Targets planted in a data set's own frames.
inject:
  infrared: {kind: points, copies: 1}

split: {train: 8, val: 1, test: 1}

priors:
  aerial: {clusters: 3}

# Networks this small gain little from more threads. With one each, they train side by side.
models:
  fcnn:
    detector: fcnn
    dataset: infrared
    width: 0.25
    optimizer: muon  # It needs half the steps that Adam does.
    epochs: 2
    steps: 150
    learning_rate: 0.01
    threads: 1
  spotter: {detector: spotter, dataset: infrared, crop: 64, epochs: 1, steps: 1100, learning_rate: 0.008, threads: 1}
  aagd: {detector: aagd, dataset: infrared}
  log: {detector: log, dataset: infrared}
  mpcm: {detector: mpcm, dataset: infrared}
  sti:
    detector: sti
    dataset: aerial
    width: 0.125
    optimizer: muon
    epochs: 2
    steps: 200
    learning_rate: 0.008
    threads: 1
  debris-fcn:
    detector: debris-fcn
    dataset: space
    width: 0.125
    optimizer: muon
    epochs: 2
    steps: 90
    learning_rate: 0.01
    threads: 1
  mover: {detector: mover, dataset: dim}
  # Its rivals: a filter that sees one frame, and a shipped network that sees five.
  log-dim: {detector: log, dataset: dim}
  spotter-space-dim: {detector: spotter-space, dataset: dim}

# A model becomes champion if, on validation data, it reaches the floor and beats the champion by the margin.
promote:
  fcnn: {metric: iou, margin: 0.002, floor: 0.02}
  spotter: {metric: iou, margin: 0.002, floor: 0.02}
  sti: {metric: ap50, margin: 0.002, floor: 0.02}
  debris-fcn: {metric: f_max, margin: 0.002, floor: 0.05}
  mover: {metric: target_f1, margin: 0.002, floor: 0.05}
