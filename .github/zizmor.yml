rules:
  unpinned-uses:
    config:
      policies:
        # These are pinned by tag, because their commit hashes have not been checked against GitHub.
        # Replace each tag with its hash before the first release, and drop its line here.
        actions/checkout: ref-pin
        actions/download-artifact: ref-pin
        actions/setup-go: ref-pin
        actions/setup-node: ref-pin
        actions/setup-python: ref-pin
        actions/upload-artifact: ref-pin
        mamba-org/setup-micromamba: ref-pin
        pypa/gh-action-pypi-publish: ref-pin
        "*": hash-pin
