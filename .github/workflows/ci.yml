name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, quickstart]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - name: Install the CPU build of torch
        run: |
          python -m venv .venv
          .venv/bin/pip install torch torchaudio --index-url https://download.pytorch.org/whl/cpu
      - if: matrix.target == 'test'
        run: .ci/install-sound-server && .ci/install-browser
      - run: make ${{ matrix.target }}

  frontend:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version-file: frontend/.node-version
      - run: make lint-frontend
