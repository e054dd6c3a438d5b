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
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
      - uses: actions/setup-go@924ae3a1cded613372ab5595356fb5720e22ba16 # v6.5.0
        with:
          go-version-file: .go-version
          cache: false
      - if: ${{ inputs.prebuilt }}
        uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.12"
      - if: ${{ inputs.prebuilt }}
        uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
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
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
      - uses: actions/setup-go@924ae3a1cded613372ab5595356fb5720e22ba16 # v6.5.0
        with:
          go-version-file: .go-version
          cache: false
      - if: ${{ inputs.prebuilt }}
        uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.12"
      - if: ${{ inputs.prebuilt }}
        uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          micromamba-binary-path: /home/runner/.local/bin/micromamba
          init-shell: none
      - if: ${{ inputs.prebuilt }}
        run: make release-tools
      - run: go run ./release promote --prebuilt="$PREBUILT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PREBUILT: ${{ inputs.prebuilt }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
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
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: pypi
          path: dist
      - uses: pypa/gh-action-pypi-publish@v1.14.2
