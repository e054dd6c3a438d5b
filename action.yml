name: Set up pulumi-journaling
description: Install Pulumi with a crash-safe journal as `pulumi`, ahead of any other, and turn journaling on.

inputs:
  sha256:
    description: The SHA-256 of this platform's bundle. Without one, the bundle's provenance is verified with gh.
    required: false
  mirror:
    description: A URL or folder that holds the release's files, in place of GitHub.
    required: false

outputs:
  version:
    description: What `pulumi version` prints.
    value: ${{ steps.install.outputs.version }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
      env:
        # action_repository is empty for `uses: ./`.
        PULUMI_JOURNALING_REPOSITORY: ${{ github.action_repository || github.repository }}
        PULUMI_JOURNALING_SHA256: ${{ inputs.sha256 }}
        PULUMI_JOURNALING_MIRROR: ${{ inputs.mirror || env.PULUMI_JOURNALING_MIRROR }}
