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
  host:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { package: vllm, variable: VLLM_NEWEST, target: test-vllm, runner: ubuntu-24.04 }
          - { package: sglang, variable: SGLANG_NEWEST, target: test-sglang, runner: ubuntu-24.04 }
          - { package: llama-cpp-python, variable: LLAMA_CPP_NEWEST, target: test-llama-cpp, runner: ubuntu-24.04 }
          - { package: mlx-lm, variable: MLX_NEWEST, target: test-mlx, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Allow the tests a network namespace of their own
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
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
