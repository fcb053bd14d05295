# The thesis's experiments: `dvc repro pipelines/roc-study/dvc.yaml`. docs/windows-and-bands.md reads the results.
stages:
  roc:
    foreach: ${experiments}
    do:
      cmd: dimspot study roc ${key}
      deps: &inputs
        - ${data}
        - ../../src/dimspot/detectors/statistical
        - ../../src/dimspot/pipeline/studies/roc
        - ../../src/dimspot/theory
      params:
        - seed
        - frames
        - experiments.${key}
      outs:
        - results/${key}

  false-alarms:
    cmd: dimspot study false-alarms
    deps: *inputs
    params: [seed, frames]
    outs: [results/false-alarms]
