name: Newest hosts

# A host's new release can move a seam that an adapter depends on. This finds that within a week.
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  # Serving these two on a CPU takes a third party's build, which stays out of CI. So the makers'
  # own wheels lend their classes here, and `make test-vllm` and `make test-sglang` serve by hand.
  classes:
    strategy:
      fail-fast: false
      matrix:
        host: [vllm, sglang]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      PYTHONPATH: tests/integrations/${{ matrix.host }}/opt_in/stand_ins
      VLLM_TARGET_DEVICE: cpu
      SGLANG_USE_CPU_ENGINE: "1"
      VLLM_NO_USAGE_STATS: "1"
      DO_NOT_TRACK: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --no-cache-dir ${{ matrix.host }} . hypothesis jsonschema pytest
      - run: python -m pytest tests/integrations/${{ matrix.host }}/opt_in/test_classes.py

  live:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { package: llama-cpp-python, variable: LLAMA_CPP_NEWEST, target: test-llama-cpp, runner: ubuntu-24.04 }
          - { package: mlx-lm, variable: MLX_NEWEST, target: test-mlx, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Look up the newest release
        run: |
          version=$(curl -fsS "https://pypi.org/pypi/${{ matrix.package }}/json" | jq -r .info.version)
          echo "${{ matrix.variable }}=$version" | tee -a "$GITHUB_ENV"
      - run: make ${{ matrix.target }}

  transformers:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make .venv/.built .venv/.dev
      - run: .venv/bin/pip install --upgrade transformers
      - run: make test ARGS="tests/integrations tests/engine"
