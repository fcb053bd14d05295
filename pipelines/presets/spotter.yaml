# The spotter models that come with dimspot. dimspot's docs/spotter.md says how to build and ship them.
seed: 0

simulate:
  flyers: {scene: aerial, clips: 200, frames: 3, width: 384, height: 288, size: [16, 90], speed: [0.3, 5], margin: 4, bright: 0.3}
  flocks: {scene: infrared, clips: 120, frames: 1, width: 256, height: 256, targets: [8, 70], scr: [8, 30]}
  debris: {scene: space, clips: 60, frames: 5, catalogue: tycho2.csv.gz}
  glare: {scene: space, clips: 60, frames: 5, catalogue: tycho2.csv.gz, glare: [0.05, 0.3], noise: [0, 0.004]}
  # Never trained on: the same scenes with and without glare.
  clear-test: {scene: space, clips: 20, frames: 5, catalogue: tycho2.csv.gz}
  glare-test: {scene: space, clips: 20, frames: 5, catalogue: tycho2.csv.gz, like: clear-test, glare: [0.1, 0.3]}
  stars: {scene: space, clips: 40, frames: 5, catalogue: tycho2.csv.gz, targets: 0}
  # Stars that drift over a fixed pattern, of which neither is a target.
  drift:
    scene: space
    kind: movers
    catalogue: tycho2.csv.gz
    clips: 80
    frames: 5
    width: 320
    height: 256
    targets: [4, 8]
    peak: [2.5, 30]
    pan: [0, 3]
    shake: [0, 0.5]
    pattern: [0, 4]
    stuck: [0, 20]
    blinking: [0, 20]

datasets:
  irstd-1k:
    source: data/raw/infrared/irstd-1k
    train_with: {sirst: 0.24, nudt: 0.17, backgrounds: 0.16, from-above: 0.04, flocks: 0.005}
  sirst: {source: data/raw/infrared/sirst}
  nudt: {source: data/raw/nudt-sirst}
  backgrounds: {source: data/raw/clutter/sirst-v2, labels: none}
  # It has no masks, so its boxed people and cars count as neither target nor background.
  from-above: {source: data/raw/clutter/hit-uav}
  # A long training otherwise learns that many warm points together are clutter.
  flocks: {source: data/simulated/flocks}
  visible:
    source: data/raw/video/aerial
    include: visible
    clips: visible-scenes.csv
    step: 20
    neighbours: 1
    train_with: {thermal: 0.15, skylines: 0.25, flyers: 0.03}
  thermal:
    source: data/raw/video/aerial
    include: infrared
    clips: infrared-scenes.csv
    neighbours: 1
    train_with: {visible: 0.16, skylines: 0.2, flyers: 0.04}
  skylines: {source: data/raw/video/clutter, classes: [bird, drone]}
  flyers: {source: data/simulated/flyers, step: 2, neighbours: 1}
  neossat:
    source: data/raw/space/neossat
    sequences: true
    tile: 256
    train_with: {debris: 0.1, glare: 0.15, stars: 0.05, drift: 0.25}
  debris: {source: data/simulated/debris, step: 1}
  glare: {source: data/simulated/glare, step: 1}
  stars: {source: data/simulated/stars, step: 1}
  drift: {source: data/simulated/drift, step: 1}

inject:
  # A few planted points, lest the network learn that these cameras never show a target.
  backgrounds: {kind: points, copies: 1, targets: [0, 1], sigma: [0.55, 1.5], scr: [8, 18]}
  # The clips hold few drones that are near, sharp, or in front of anything but sky.
  skylines: {kind: flyers, copies: 1, targets: 1, size: [24, 80], bright: 0.5}
  neossat: {kind: movers, copies: 12, targets: [4, 8], peak: [2.5, 150]}
  stars: {kind: movers, targets: [6, 12], peak: [2.5, 12]}

split: {train: 8, val: 1, test: 1, least: 1}

priors: {}

models:
  spotter-infrared:  # This takes a GPU, or hours on a processor. Its card says how the shipped weights were trained.
    detector: spotter
    dataset: irstd-1k
    black_hot: true
    crop: 256
    batch_size: 32
    epochs: 7
    steps: 5000
    learning_rate: 0.006
    cache: 4
    min_score: 0.6  # Validation frames show the training cameras, and say little about false alarms on others.
  spotter-infrared-large:  # This takes a GPU, or most of a day on a processor.
    detector: spotter
    dataset: irstd-1k
    large: true
    black_hot: true
    crop: 256
    batch_size: 32
    epochs: 1
    steps: 6000
    learning_rate: 0.003
    cache: 4
    min_score: 0.6
  spotter-aerial: &video
    detector: spotter
    dataset: visible
    start_from: spotter-aerial  # Its card says how those weights were trained.
    neighbours: 1
    crop: 128
    optimizer: muon
    batch_size: 64
    epochs: 1  # Validation has one scene with drones, and would pick an epoch by chance.
    steps: 3500
    learning_rate: 0.002
    min_score: 0.72  # On validation, it finds about 9 targets in 10, with 0.2 false alarms a frame.
    cache: 16  # It takes about 6 GB. Each data set has only its share of this limit.
  spotter-thermal-video:
    <<: *video
    dataset: thermal
    start_from: spotter-thermal-video
    optimizer: adamw
    batch_size: 32
    steps: 5500
    learning_rate: 0.003
  spotter-space:
    detector: spotter
    dataset: neossat
    start_from: spotter-space  # Its card says how those weights were trained.
    neighbours: 2
    normaliser: temporal
    batch_size: 24
    epochs: 3
    steps: 850
    learning_rate: 0.002
    cache: 3

promote:
  spotter-infrared: {metric: iou, margin: 0.002, floor: 0.02}
  spotter-infrared-large: {metric: iou, margin: 0.002, floor: 0.02}
  spotter-aerial: {metric: ap50, margin: 0.002, floor: 0.02}
  spotter-thermal-video: {metric: ap50, margin: 0.002, floor: 0.02}
  spotter-space: {metric: target_f1, margin: 0.002, floor: 0.05}
