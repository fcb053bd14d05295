# The three networks on public data, sized for two cores. dimspot's docs/results.md says where each set is published.
seed: 0

simulate:
  tycho2: {scene: space, clips: 120, frames: 4, catalogue: tycho2.csv.gz}

datasets:
  sirst: {source: data/raw/infrared/sirst}
  birds-drones: {source: data/raw/aerial, include: visible, clips: visible-clips.csv}
  tycho2: {source: data/simulated/tycho2, step: 1, neighbours: 1}
  # One sequence cannot be split in time without a leak, so it is cut into tiles and split by place.
  neossat: {source: data/raw/space/neossat, sequences: true, neighbours: 1, tile: 256}

inject:
  # debris-fcn sees the sensor's fixed pattern, which is about twelve times the noise. These peaks stand above it.
  neossat: {kind: movers, copies: 8, peak: [50, 150]}

split: {train: 8, val: 1, test: 1, least: 1}

priors:
  birds-drones: {clusters: 3}

models:
  fcnn:
    detector: fcnn
    dataset: sirst
    width: 0.25
    epochs: 10
    steps: 300
    learning_rate: 0.002
  aagd: {detector: aagd, dataset: sirst}
  log: {detector: log, dataset: sirst}
  mpcm: {detector: mpcm, dataset: sirst}
  sti:
    detector: sti
    dataset: birds-drones
    width: 0.125
    epochs: 10
    steps: 400
    learning_rate: 0.003
  debris-fcn:
    detector: debris-fcn
    dataset: tycho2
    width: 0.125
    epochs: 4
    steps: 200
    learning_rate: 0.003
  debris-fcn-neossat:
    detector: debris-fcn
    dataset: neossat
    width: 0.125
    epochs: 6
    steps: 300
    learning_rate: 0.003

promote:
  fcnn: {metric: iou, margin: 0.002, floor: 0.02}
  sti: {metric: ap50, margin: 0.002, floor: 0.02}
  debris-fcn: {metric: f_max, margin: 0.002, floor: 0.05}
  debris-fcn-neossat: {metric: f_max, margin: 0.002, floor: 0.05}
