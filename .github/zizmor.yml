rules:
  unpinned-uses:
    config:
      policies:
        # Its commit hash has not been checked against GitHub. Pin it by that before the first release, and drop this line.
        pypa/gh-action-pypi-publish: ref-pin
        "*": hash-pin
