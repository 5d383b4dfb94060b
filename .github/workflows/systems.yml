# Not yet run: this project has so far been tested only on Linux, and under Wine.
name: systems
on: [push, pull_request]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.15-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  every-command:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, scripts: bin}
          - {os: macos-latest, scripts: bin}
          - {os: windows-latest, scripts: Scripts}
    runs-on: ${{ matrix.os }}
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.15"}
      - run: python tasks.py example
      - run: .venv/${{ matrix.scripts }}/python benchmarks/every_command.py
      - run: .venv/${{ matrix.scripts }}/pytest -q tests/data tests/decide tests/formats
