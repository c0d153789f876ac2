name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the upgrade tests run earlier releases, which they take from the history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"  # the oldest that Threadwise supports
          cache: pip
          cache-dependency-path: constraints.txt
      - run: .ci/run
