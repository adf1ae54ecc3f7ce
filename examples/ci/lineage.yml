# For a dbt project's .github/workflows/. It needs a committed lineage.snapshot, and a profile that compiles.
name: Lineage

on: pull_request

permissions:
  contents: read

env:
  DO_NOT_TRACK: "1"

jobs:
  lineage:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2  # The merge commit, and the base branch as its first parent.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install -r requirements.txt  # dbt, your adapter, and lineage-emitters by its git URL.
      - name: Compile
        run: dbt deps && dbt compile
      # The base branch's snapshot, since the pull request may have written its own.
      - name: Say what this change breaks
        run: |
          git show HEAD^1:./lineage.snapshot > "$RUNNER_TEMP/base.snapshot"
          lineage-emitters snapshot "$RUNNER_TEMP/base.snapshot" --diff --dbt target >> "$GITHUB_STEP_SUMMARY"
