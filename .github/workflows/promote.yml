# Run this on the release's tag. PyPI's trusted publisher names this file and the environment `pypi`.
name: Promote
run-name: Promote ${{ github.ref_name }}${{ inputs.prebuilt && ' WITHOUT AN ATTESTATION' || '' }}${{ inputs.dry-run && ' (dry run)' || '' }}

on:
  workflow_dispatch:
    inputs:
      dry-run:
        description: Verify, and change nothing
        type: boolean
        default: true
      prebuilt:
        description: Accept assets that a maintainer built, with no attestation, if a rebuild matches them
        type: boolean
        default: false

permissions: {}

# The same group as the release workflow, which must not upload while this one verifies.
concurrency:
  group: release-${{ github.ref }}

jobs:
  # Changes nothing. Its report, in the run's summary, is what the approver reads.
  verify:
    name: Verify
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: write # to read the draft
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: .go-version
          cache: false
      - if: ${{ inputs.prebuilt }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: ${{ inputs.prebuilt }}
        uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
          init-shell: none
      - if: ${{ inputs.prebuilt }}
        run: make release-tools
      - shell: bash # which fails with any command of a pipe
        run: |
          echo '```' >>"$GITHUB_STEP_SUMMARY"
          go run ./release promote --dry-run --prebuilt="$PREBUILT" | tee -a "$GITHUB_STEP_SUMMARY"
          echo '```' >>"$GITHUB_STEP_SUMMARY"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PREBUILT: ${{ inputs.prebuilt }}

  # Verifies again, because the draft can change while the approval is awaited.
  publish:
    name: Publish on GitHub${{ inputs.prebuilt && ' WITHOUT AN ATTESTATION' || '' }}
    needs: verify
    if: ${{ !inputs.dry-run }}
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    environment: pypi
    permissions:
      contents: write # to read the draft and publish it
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: .go-version
          cache: false
      - if: ${{ inputs.prebuilt }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: ${{ inputs.prebuilt }}
        uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
          init-shell: none
      - if: ${{ inputs.prebuilt }}
        run: make release-tools
      - run: go run ./release promote --prebuilt="$PREBUILT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PREBUILT: ${{ inputs.prebuilt }}
      - uses: actions/upload-artifact@v7
        with:
          name: pypi
          path: dist/pypi
          if-no-files-found: error

  pypi:
    name: Publish on PyPI
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: pypi
    permissions:
      id-token: write # for trusted publishing
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: pypi
          path: dist
      - uses: pypa/gh-action-pypi-publish@v1.14.2
