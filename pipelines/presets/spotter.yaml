# The four spotter models that come with dimspot. dimspot's docs/spotter.md says how to build and ship them.
seed: 0

simulate:
  clutter: {scene: infrared, clips: 200, frames: 1, targets: [0, 2], scr: [5, 12]}
  flyers: {scene: aerial, clips: 150, frames: 5, size: [10, 48], speed: [0.3, 5], margin: 8}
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
  infrared: {source: data/raw/infrared, train_with: {thermal: 0.08, visible: 0.1, clutter: 0.04}}
  clutter: {source: data/simulated/clutter}
  visible: {source: data/raw/aerial, include: visible, clips: visible-clips.csv, neighbours: 1, train_with: {flyers: 0.1}}
  flyers: {source: data/simulated/flyers, step: 2, neighbours: 1}
  thermal: {source: data/raw/aerial, include: infrared, clips: infrared-clips.csv, neighbours: 1}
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
  # The public frames hold few sharp points, which would then pass for specks of clutter.
  infrared: {kind: points, copies: 1, targets: [0, 1], sigma: [0.55, 1.2], scr: [8, 25]}
  neossat: {kind: movers, copies: 12, targets: [4, 8], peak: [2.5, 150]}
  stars: {kind: movers, targets: [6, 12], peak: [2.5, 12]}

split: {train: 8, val: 1, test: 1, least: 1}

priors: {}

models:
  spotter-infrared:
    detector: spotter
    dataset: infrared
    crop: 192
    batch_size: 64
    epochs: 1  # Of several, 113 validation images would pick one by chance, and not the settled last.
    steps: 8000
    learning_rate: 0.007
    cache: 4
    min_score: 0.84  # Validation would choose about 0.63, which doubles the false alarms in new scenes.
  spotter-aerial: {detector: spotter, dataset: visible, neighbours: 1, batch_size: 48, epochs: 3, steps: 1800, learning_rate: 0.005, cache: 4}
  spotter-thermal-video: {detector: spotter, dataset: thermal, neighbours: 1, batch_size: 32, epochs: 4, steps: 2000, learning_rate: 0.005, cache: 3}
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
  spotter-aerial: {metric: ap50, margin: 0.002, floor: 0.02}
  spotter-thermal-video: {metric: ap50, margin: 0.002, floor: 0.02}
  spotter-space: {metric: target_f1, margin: 0.002, floor: 0.05}
