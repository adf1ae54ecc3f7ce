name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - run: sudo scripts/need.sh postgres maven chromium chromedriver graphviz
      - run: .ci/run

  matrix:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target:
          - kafka
          - matrix-lowest
          - matrix-newest
          - matrix-install
          - matrix-airflow
          - matrix-spark
          - matrix-dbt
          - matrix-cloud
          - matrix-backends
          - matrix-soak
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last is the default.
          python-version: |
            3.10
            3.12
            3.13
            3.11
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - run: sudo scripts/need.sh postgres redis maven chromium chromedriver graphviz
      - run: make ${{ matrix.target }}
