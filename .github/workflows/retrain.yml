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
    # The most that a self-hosted runner allows. GitHub's own runners stop after 360 minutes all the same.
    timeout-minutes: 7200
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.retrain.outputs.changed }}
      unfinished: ${{ steps.retrain.outputs.unfinished }}
    env:
      # A cache would hold a second copy of every package, and a runner's disk is small.
      PIP_NO_CACHE_DIR: "1"
      UV_NO_CACHE: "1"
      REMOTE_KIND: ${{ vars.DVC_REMOTE_KIND }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Leave out CUDA where there is no GPU
        run: nvidia-smi --list-gpus || echo UV_TORCH_BACKEND=cpu >> "$GITHUB_ENV"
      - name: Install
        run: make install
      - name: Install DVC's support for the remote
        if: vars.DVC_REMOTE_KIND != ''
        run: .venv/bin/uv pip install --python .venv --constraint requirements.lock "dvc[$REMOTE_KIND]"
      - name: Retrain
        id: retrain
        env:
          OVERRIDES: ${{ inputs.overrides }}
          # The rest of the job's 360 minutes is for installing, and for pushing the results.
          MINUTES: ${{ vars.RETRAIN_MINUTES || '320' }}
          DVC_CONFIG_LOCAL: ${{ secrets.DVC_CONFIG_LOCAL }}
          DVC_KEY_FILE: ${{ secrets.DVC_KEY_FILE }}
          SSH_KNOWN_HOSTS: ${{ secrets.SSH_KNOWN_HOSTS }}
          MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
        run: |
          # Only this user can read the secrets' files, and the keys lie outside the checkout.
          keys=$(mktemp -d "$RUNNER_TEMP/keys.XXXXXX")
          trap 'rm -rf "$keys" .dvc/config.local' EXIT
          save() { (umask 077 && rm -f "$2" && printenv "$1" > "$2"); }
          save DVC_CONFIG_LOCAL .dvc/config.local
          if [ -n "$DVC_KEY_FILE" ]; then
            case "$REMOTE_KIND" in
              ssh) option=keyfile ;;
              gs | s3) option=credentialpath ;;
              gdrive) option=gdrive_service_account_json_file_path ;;
              *) echo "::error::DVC_KEY_FILE needs DVC_REMOTE_KIND to be ssh, gs, s3 or gdrive."; exit 1 ;;
            esac
            save DVC_KEY_FILE "$keys/key"
            remote=$(.venv/bin/dvc remote default)
            .venv/bin/dvc remote modify --local "$remote" "$option" "$keys/key"
          fi
          if [ -n "$SSH_KNOWN_HOSTS" ]; then
            save SSH_KNOWN_HOSTS "$keys/known_hosts"
            # DVC has no such option, and trusts any host. Its SSH library takes defaults under one of these names.
            export FSSPEC_ABSTRACT_KNOWN_HOSTS="$keys/known_hosts" FSSPEC_SSH_KNOWN_HOSTS="$keys/known_hosts"
          elif [ "$REMOTE_KIND" = ssh ]; then
            echo "::warning::Without the secret SSH_KNOWN_HOSTS, the identity of the SSH server is not checked."
          fi
          unset DVC_CONFIG_LOCAL DVC_KEY_FILE SSH_KNOWN_HOSTS
          .venv/bin/dimspot retrain --set "$OVERRIDES" --minutes "$MINUTES"
      - uses: actions/upload-artifact@v6
        if: steps.retrain.outputs.unfinished != 'true'
        with:
          name: report
          path: reports/index.html
          if-no-files-found: error
      - uses: actions/upload-artifact@v6
        if: steps.retrain.outputs.unfinished != 'true'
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

  # A training that ran out of time has left its checkpoint in the DVC remote.
  continue:
    needs: train
    if: needs.train.outputs.unfinished == 'true'
    runs-on: ubuntu-latest
    permissions:
      actions: write
    steps:
      - name: Start the next run
        env:
          GH_TOKEN: ${{ github.token }}
          OVERRIDES: ${{ inputs.overrides }}
        run: gh workflow run retrain.yml --repo "$GITHUB_REPOSITORY" --ref "$GITHUB_REF_NAME" --raw-field "overrides=$OVERRIDES"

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
