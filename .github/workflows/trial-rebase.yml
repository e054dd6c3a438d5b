# Fails when the patches no longer merge or build on upstream's newest release.
name: Trial rebase

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: trial-rebase

jobs:
  check:
    name: Merge and build on upstream's newest release
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go run ./release rebase latest --check
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: upstream-changes
          path: build/upstream-changes.diff
