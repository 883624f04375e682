name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          # With every dependency at its lower bound. The tests left out are of the project, and not of its values.
          - .ci/lowest -q -W ignore --ignore=tests/{analyses,project/test_{docs,install,layout,run_script}.py}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('eyetools/data/*/*.json', 'tests/conftest.py') }}
      - run: ${{ matrix.command }}

  # As most users install: pip, and R from CRAN's installer. A test that needs POSIX or Linux skips itself.
  laptop:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    env:
      # The tests read their own files as UTF-8. tests/portability checks that eyetools does not rely on this.
      PYTHONUTF8: "1"
      # On the virtual Macs, torch sees a GPU that fails on any allocation.
      EYETOOLS_NO_GPU: "1"
      # They also have too little memory for a worker on each core.
      PYTEST_XDIST_AUTO_NUM_WORKERS: "2"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('eyetools/data/*/*.json', 'tests/conftest.py') }}
      - if: runner.os == 'macOS'
        run: brew install libomp
      - name: Install R's packages
        shell: Rscript {0}
        run: |
          install.packages(c(
            "broom", "dplyr", "emmeans", "generics", "ggplot2", "glmmTMB", "jsonlite", "knitr", "lme4", "lmerTest", "markdown",
            "png", "reticulate", "testthat", "tidyr"
          ))
      - name: Install eyetools
        run: |
          python -m pip install --editable ".[r,dev]"
          python -c "import sys; print(f'RETICULATE_PYTHON={sys.executable}')" >> "$GITHUB_ENV"
      - run: eyetools doctor
      # The manual's examples, ./run and the installs are bash, and are tested on Linux.
      - run: python -m pytest --ignore=tests/{analyses,project/test_{docs,install,run_script}.py}
