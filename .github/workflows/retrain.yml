# Retrains, promotes, and proposes the result as a pull request. Set-up: dimspot's docs/retraining.md.
name: Retrain

on:
  schedule:
    - cron: "17 3 * * 1"
  push:
    branches: [main, master]
    paths: [params.yaml, dvc.yaml, "data/**", "!data/splits/**"]
  workflow_dispatch:
    inputs:
      overrides:
        description: "Changes to params.yaml, such as: seed=1 models.sti.epochs=8"
        type: string
        default: ""

permissions: {}

# One at a time on all branches, because they share one registry. By default, GitHub keeps only the last
# of the runs that wait, and the others' overrides would be lost.
concurrency:
  group: retrain
  queue: max

jobs:
  train:
    runs-on: ${{ vars.RETRAIN_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.retrain.outputs.changed }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        run: make install
      - name: Install DVC's support for the remote
        if: vars.DVC_REMOTE_KIND != ''
        env:
          KIND: ${{ vars.DVC_REMOTE_KIND }}
        run: .venv/bin/python -m pip install "dvc-$KIND"
      - name: Retrain
        id: retrain
        env:
          OVERRIDES: ${{ inputs.overrides }}
          DVC_CONFIG_LOCAL: ${{ secrets.DVC_CONFIG_LOCAL }}
          MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
        run: |
          trap 'rm -f .dvc/config.local' EXIT
          printenv DVC_CONFIG_LOCAL > .dvc/config.local
          .venv/bin/dimspot retrain --set "$OVERRIDES"
      - uses: actions/upload-artifact@v6
        with:
          name: report
          path: reports/index.html
          if-no-files-found: error
      - uses: actions/upload-artifact@v6
        with:
          name: proposal
          path: |
            dvc.lock
            params.yaml
            data/splits
            reports/metrics
            reports/scores
            reports/promotion.json
            reports/summary.md

  # Apart from training, so that no installed package runs with the right to write.
  propose:
    needs: train
    if: needs.train.outputs.changed == 'true'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: proposal
      - uses: peter-evans/create-pull-request@v8
        with:
          branch: retrain/${{ github.ref_name }}
          delete-branch: true
          commit-message: Record the retrained models
          title: Record the retrained models
          body-path: reports/summary.md
