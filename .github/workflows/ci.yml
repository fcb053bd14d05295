name: CI

on:
  push:
    branches: [main, master]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # A cache would hold a second copy of every package, and a runner's disk is small.
      PIP_NO_CACHE_DIR: "1"
      UV_NO_CACHE: "1"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Leave out CUDA where there is no GPU
        run: nvidia-smi --list-gpus || echo UV_TORCH_BACKEND=cpu >> "$GITHUB_ENV"
      - run: .ci/run
