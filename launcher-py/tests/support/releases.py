"""Stand-in bundles and the manifests that describe them."""

import hashlib
import io
import json
import os
import random
import tarfile
from pathlib import Path

from pulumi_journaling.platforms import current_platform

REPOSITORY = Path(__file__).parents[3]
VERSION = "3.0.0.post7"
BUNDLE_NAME = f"pulumi-journaling-{VERSION}-{current_platform()}.tar.gz"

# The stand-in CLI runs its arguments, so a test can look at the process that the launcher became.
CLI = b'#!/bin/sh\nexec "$@"\n'


def member(name, data=b"", *, mode=0o644, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.size, info.mode, info.type, info.linkname = len(data), mode, kind, target
    return info, data


def tar_gz(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for info, data in members:
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def bundle(*extra_members, cli=CLI, missing_hosts=None):
    source = {"missingHosts": missing_hosts} if missing_hosts else {}
    return tar_gz(
        member("pulumi", kind=tarfile.DIRTYPE, mode=0o755),
        member("pulumi/pulumi", cli, mode=0o755),
        member("pulumi/pulumi-language-yaml", b"#!/bin/sh\necho bundled host\n", mode=0o755),
        member("pulumi/SOURCE.json", json.dumps(source).encode()),
        # Enough incompressible bytes for a download to take several blocks.
        member("pulumi/LICENSE", random.Random(0).randbytes(300_000)),
        *extra_members,
    )


def manifest(data, name=BUNDLE_NAME):
    return {
        "repository": "example/pulumi-journaling",
        "tag": "v3.0.0+journaling.7",
        "commit": "0" * 40,
        "bundles": {name: {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}},
    }


def build_environment():
    """This process's environment, less the settings that would steer a build or the CLI."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
