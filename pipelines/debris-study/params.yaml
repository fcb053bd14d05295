# Tao and Cao's debris FCN against LCM and its own ablations, under noise and glare. See docs/studies.md.
data: ../../data/raw  # Holds space/tycho2.csv.gz.
preset: laptop  # Or paper.
network: debris-fcn
seed: 0

simulate:
  debris: &training {scene: space, clips: 80, frames: 3, catalogue: tycho2.csv.gz}
  debris-noisy: {<<: *training, like: debris, noise: [0, 0.01]}
  # Never trained on: the same 100 scenes in five conditions.
  clean: &test {scene: space, clips: 100, frames: 2, catalogue: tycho2.csv.gz, like: clean}
  noise-005: {<<: *test, noise: 0.005}
  noise-010: {<<: *test, noise: 0.01}
  glare-small: {<<: *test, glare: 0.1}
  glare-large: {<<: *test, glare: 0.2}

datasets:
  debris: {source: data/simulated/debris, step: 1, neighbours: 1}
  debris-noisy: {source: data/simulated/debris-noisy, step: 1, neighbours: 1}
  clean: {source: data/simulated/clean, step: 2, neighbours: 1}
  noise-005: {source: data/simulated/noise-005, step: 2, neighbours: 1}
  noise-010: {source: data/simulated/noise-010, step: 2, neighbours: 1}
  glare-small: {source: data/simulated/glare-small, step: 2, neighbours: 1}
  glare-large: {source: data/simulated/glare-large, step: 2, neighbours: 1}

inject: {}
split: {train: 8, val: 1, test: 0.1}
priors: {}

models:
  debris-fcn: &fcn {detector: debris-fcn, dataset: debris, width: 0.125, epochs: 4, steps: 300}
  debris-fcn-again: *fcn
  no-contrast: {<<: *fcn, settings: {contrast: false}}
  no-second-frame: {<<: *fcn, settings: {second_frame: false}}
  noise-trained: {<<: *fcn, dataset: debris-noisy}
  lcm: {detector: lcm, dataset: debris}
  spotter: {detector: spotter, dataset: debris, neighbours: 1, epochs: 4, steps: 300}

repeats: {debris-fcn-again: debris-fcn}

tests:
  clean: &all [debris-fcn, debris-fcn-again, no-contrast, no-second-frame, noise-trained, lcm, spotter]
  noise-005: *all
  noise-010: *all
  glare-small: *all
  glare-large: *all

metrics: [f_max, mae, ap_centre]
curve: pixel_pr

claims:
  It beats LCM alone: {model: debris-fcn, rivals: [lcm], tests: [clean], metrics: [f_max, mae]}
  The contrast channel adds a point:
    {model: debris-fcn, rivals: [no-contrast], tests: [clean], metrics: [f_max], by: 0.01}
  The second frame adds a point:
    {model: debris-fcn, rivals: [no-second-frame], tests: [clean], metrics: [f_max], by: 0.01}
  # The paper says that F falls little under noise, and much under glare. The line is drawn here at 5 points.
  Noise costs under 5 points:
    {model: debris-fcn, tests: [noise-005, noise-010], rivals: [debris-fcn], rivals_on: clean, metrics: [f_max], by: -0.05}
  Noise costs under 5 points if it is trained on:
    {model: noise-trained, tests: [noise-005, noise-010], rivals: [noise-trained], rivals_on: clean, metrics: [f_max], by: -0.05}
  Small glare costs over 5 points:
    {model: debris-fcn, tests: [clean], rivals: [debris-fcn], rivals_on: glare-small, metrics: [f_max], by: 0.05}
  Large glare costs over 5 points:
    {model: debris-fcn, tests: [clean], rivals: [debris-fcn], rivals_on: glare-large, metrics: [f_max], by: 0.05}

costs: {}
