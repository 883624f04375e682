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
          - .ci/lowest -q -W ignore --ignore=tests/{analyses,project/test_{docs,install,layout,run_script}.py}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('eyetools/data/*/*.json', 'tests/conftest.py') }}
      - run: ${{ matrix.command }}
