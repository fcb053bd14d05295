# The stages fan out over the `datasets:` and `models:` blocks of params.yaml, so this file needs no editing.
stages:
  fingerprint:
    # Checks params.yaml, and hashes what DVC cannot watch: the installed code of each stage and each model, and
    # files that lie beside a data set. The other stages depend on those hashes, so they run only when theirs change.
    cmd: dimspot fingerprint
    always_changed: true
    outs:
      - .dimspot/code: {cache: false, persist: true}

  simulate:
    cmd: dimspot simulate
    deps: [data/catalogues, .dimspot/code/simulate]
    params: [seed, simulate]
    outs: [data/simulated]

  extract:
    foreach: ${datasets}
    do:
      cmd: dimspot extract ${key}
      deps:
        - ${item.source}
        - .dimspot/code/extract
        - .dimspot/code/datasets/${key}
      params:
        - datasets.${key}
      outs:
        - data/extracted/${key}

  inject:
    foreach: ${datasets}
    do:
      cmd: dimspot inject ${key}
      deps:
        - data/extracted/${key}
        - .dimspot/code/inject
      params: [seed, inject]
      outs:
        - data/datasets/${key}

  split:
    cmd: dimspot split
    deps: [data/datasets, .dimspot/code/split]
    params: [seed, split, datasets]
    outs:
      - data/splits: {cache: false, persist: true}

  validate:
    cmd: dimspot validate
    deps: [data/datasets, data/splits, .dimspot/code/validate]
    params: [datasets]
    outs: [data/validated]

  priors:
    cmd: dimspot priors
    deps: [data/datasets, data/splits, data/validated, .dimspot/code/priors]
    params: [priors]
    outs: [data/priors]

  parallel:
    # DVC runs one stage at a time. This one trains and evaluates the small models side by side, and DVC then finds
    # them in its run cache. Nothing depends on it, so `dvc repro train@NAME` still trains that model alone.
    cmd: dimspot parallel
    deps: [data/datasets, data/splits, data/validated, data/priors, .dimspot/code/train, .dimspot/code/models]
    params: [seed, models]

  train:
    foreach: ${models}
    do:
      cmd: dimspot train ${key}
      deps:
        - data/datasets/${item.dataset}
        - data/splits/${item.dataset}.csv
        - data/validated/${item.dataset}.json
        - data/priors/${item.dataset}/priors.json
        - .dimspot/code/train
        - .dimspot/code/models/${key}
      params:
        - seed
        - models.${key}
      outs:
        - models/${key}

  evaluate:
    foreach: ${models}
    do:
      cmd: dimspot evaluate ${key}
      deps:
        - models/${key}
        - data/datasets/${item.dataset}
        - data/splits/${item.dataset}.csv
        - .dimspot/code/evaluate
        - .dimspot/code/models/${key}
      params:
        - models.${key}
      outs:
        - reports/evaluation/${key}
        - reports/metrics/${key}.json: {cache: false}
      metrics:
        - reports/scores/${key}/validation.json: {cache: false}
        - reports/scores/${key}/test.json: {cache: false}

  promote:
    cmd: dimspot promote
    deps: [models, data/datasets, data/splits, reports/evaluation, reports/metrics, .dimspot/code/promote]
    params: [models, promote]
    outs:
      - reports/promotion.json: {cache: false}
      # Only watched, so that the stage runs again when the store is gone or a decision is still owed.
      - mlflow.db: {cache: false, persist: true}
      - .dimspot/promoted: {cache: false}

  report:
    cmd: dimspot report
    deps:
      - models
      - data/validated
      - data/priors
      - reports/evaluation
      - reports/metrics
      - reports/promotion.json
      - .dimspot/promoted
      - .dimspot/code/report
    params: [models]
    outs: [reports/index.html, reports/plots, reports/tables]

plots:
  - Target-level ROC: {x: false_alarms_per_frame, y: {reports/plots/roc.csv: pd}, template: by-model}
  - Boxes at IoU 0.5: {x: recall, y: {reports/plots/pr.csv: precision}, template: by-model}
  - Pixels: {x: recall, y: {reports/plots/pixel_pr.csv: precision}, template: by-model}
  - Pd by SCR:
      {x: scr, x_label: "SCR, lower edge of the bin", y: {reports/plots/pd_by_scr.csv: pd}, template: by-model}
  - Pd by size:
      {x: size, x_label: "Side in pixels, lower edge of the bin", y: {reports/plots/pd_by_size.csv: pd}, template: by-model}
  - Training loss: {x: epoch, y: {reports/plots/history.csv: train_loss}, template: by-model}
