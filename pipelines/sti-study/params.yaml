# Lü and Fang's STI against SSD300, Faster R-CNN and its own ablations. See docs/studies.md.
data: ../../data/raw  # Holds aerial/.
preset: laptop  # Or paper.
network: sti
seed: 0

simulate: {}

datasets:
  visible-clips: {source: data/raw/aerial, include: visible, clips: visible-clips.csv, step: 20, neighbours: 1}

inject: {}
split: {}  # visible-clips.csv gives it.
priors: {}

models:
  # Faster R-CNN cannot train in bfloat16, so its rivals do not either.
  sti: &sti {detector: sti, dataset: visible-clips, width: 0.125, epochs: 4, steps: 700, precision: float32}
  sti-again: *sti
  default-priors: {<<: *sti, settings: {clustered: false}}
  no-fusion: {<<: *sti, settings: {fusion: false}}
  ssd: {<<: *sti, detector: ssd}
  faster-rcnn: {<<: *sti, detector: faster-rcnn}
  spotter: {detector: spotter, dataset: visible-clips, neighbours: 1, epochs: 4, steps: 700}

repeats: {sti-again: sti}

tests:
  visible-clips: [sti, sti-again, default-priors, no-fusion, ssd, faster-rcnn, spotter]

metrics: [ap50, ap, ap_centre]
curve: pr

claims:
  It beats SSD: {model: sti, rivals: [ssd], tests: [visible-clips], metrics: [ap50]}
  It beats SSD by 10.29 points: {model: sti, rivals: [ssd], tests: [visible-clips], metrics: [ap50], by: 0.1029}
  # The paper says "equal". The line is drawn here at 2 points.
  It is within 2 points of Faster R-CNN, or better:
    {model: sti, rivals: [faster-rcnn], tests: [visible-clips], metrics: [ap50], by: -0.02}
  The clustered priors add a point:
    {model: sti, rivals: [default-priors], tests: [visible-clips], metrics: [ap50], by: 0.01}
  The fusion adds a point: {model: sti, rivals: [no-fusion], tests: [visible-clips], metrics: [ap50], by: 0.01}

costs:
  It takes a sixth of Faster R-CNN's FLOPs: {model: sti, rival: faster-rcnn, share: 0.1667}
