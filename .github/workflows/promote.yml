# Run this on the release's tag. PyPI's trusted publisher names this file and the environment `pypi`.
name: Promote

on:
  workflow_dispatch:
    inputs:
      dry-run:
        description: Verify, and change nothing
        type: boolean
        default: true
      prebuilt:
        description: Accept assets that a maintainer built, with no attestation
        type: boolean
        default: false

permissions: {}

# The same group as the release workflow, which must not upload while this one verifies.
concurrency:
  group: release-${{ github.ref }}

jobs:
  promote:
    name: Verify and publish on GitHub
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # to read the draft and publish it
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: go run ./release promote --dry-run="$DRY_RUN" --prebuilt="$PREBUILT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DRY_RUN: ${{ inputs.dry-run }}
          PREBUILT: ${{ inputs.prebuilt }}
      - if: ${{ !inputs.dry-run }}
        uses: actions/upload-artifact@v4
        with:
          name: pypi
          path: dist/pypi
          if-no-files-found: error

  pypi:
    name: Publish on PyPI
    needs: promote
    if: ${{ !inputs.dry-run }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: pypi
    permissions:
      id-token: write # for trusted publishing
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: pypi
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
