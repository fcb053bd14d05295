# A paper's experiments; docs/studies.md says how to run and read them. The three studies have the same stages, and
# differ in their params.yaml.
stages:
  fingerprint:
    cmd: dimspot study fingerprint
    deps: [../../src/dimspot]
    params:
      - params.yaml:
    outs:
      - .dimspot/code: {cache: false, persist: true}

  # One stage for simulate, extract, inject, split, validate and priors: every stage slows DVC in the whole repository.
  prepare:
    cmd: dimspot study prepare
    deps:
      - ${data}
      - ../presets/paper.yaml
      - .dimspot/code/simulate
      - .dimspot/code/extract
      - .dimspot/code/inject
      - .dimspot/code/split
      - .dimspot/code/validate
      - .dimspot/code/priors
      - ../../src/dimspot/pipeline/studies/papers/data.py
      - ../../src/dimspot/pipeline/studies/papers/settings.py
    params: [seed, preset, simulate, datasets, inject, split, priors, models]
    outs:
      - data: {cache: false}

  train:
    foreach: ${models}
    do:
      cmd: dimspot study train ${key}
      deps:
        - data/datasets/${item.dataset}
        - data/splits/${item.dataset}.csv
        - data/validated/${item.dataset}.json
        - data/priors/${item.dataset}/priors.json
        - ../presets/paper.yaml
        - .dimspot/code/train
        - .dimspot/code/models/${key}
        - ../../src/dimspot/pipeline/studies/papers/settings.py
      params: [seed, preset, network, repeats, "models.${key}"]
      outs:
        - models/${key}

  evaluate:
    foreach: ${models}
    do:
      cmd: dimspot study evaluate ${key}
      deps:
        - models/${key}
        - data/datasets
        - data/splits
        - .dimspot/code/evaluate
        - .dimspot/code/models/${key}
        - ../../src/dimspot/pipeline/studies/papers/evaluation.py
        - ../../src/dimspot/pipeline/studies/papers/resampling.py
      params: [seed, tests, metrics]
      outs:
        - reports/evaluation/${key}

  count:
    cmd: dimspot study count
    deps:
      - data/priors
      - ../presets/paper.yaml
      - .dimspot/code/train
      - .dimspot/code/models
      - ../../src/dimspot/pipeline/studies/papers/costs.py
      - ../../src/dimspot/pipeline/studies/papers/settings.py
    params: [network, models]
    outs: [reports/costs.json]

  conclude:
    cmd: dimspot study conclude
    deps: [models, reports, ../../src/dimspot/pipeline/studies, ../../src/dimspot/pipeline/report]
    params: [tests, metrics, curve, claims, costs]
    outs: [results]
