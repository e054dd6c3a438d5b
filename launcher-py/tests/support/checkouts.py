"""A small checkout of the Python package, with a stand-in for Go."""

import json
import os
import shutil
import subprocess
import sys

from support import releases
from support.launcher import DEADLINE_SECONDS

GO_SOURCES = ["go.mod", "go.sum", "cli/a.go", "internal/a.go", "patches/series", "release/main.go", "tools/go.mod"]
GO_SETTINGS = "release/internal/run/build.env"


class Checkout:
    def __init__(self, root, version=releases.VERSION):
        self.root = root
        self.version = version
        ignored = shutil.ignore_patterns("__pycache__", "tests", "bundle", "manifest.json")
        shutil.copytree(releases.REPOSITORY / "launcher-py", root / "launcher-py", ignore=ignored)
        (root / GO_SETTINGS).parent.mkdir(parents=True)
        for name in ("pyproject.toml", "LICENSE", "NOTICE", "upstream.lock", GO_SETTINGS):
            shutil.copy(releases.REPOSITORY / name, root / name)
        for name in GO_SOURCES:
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).touch()
        (root / "path").mkdir()
        self.environment = releases.build_environment() | {
            "PATH": str(root / "path"),
            "SOURCE_DATE_EPOCH": "1700000000",
        }
        self.use_go("exit 1")

    def use_manifest(self, document):
        path = self.root / "release.json"
        path.write_text(json.dumps(document, indent=3))
        self.environment["PULUMI_JOURNALING_MANIFEST"] = str(path)
        return path

    def use_go(self, script):
        go = self.root / "path/go"
        answer = f'[ "$2" != ./release/version ] || exec echo {self.version}'
        go.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{answer}\n{script}\n")
        go.chmod(0o755)

    def use_go_that_builds(self, bundle):
        name = releases.BUNDLE_NAME
        (self.root / name).write_bytes(bundle)
        log = 'printf "%s\\n" "$CGO_ENABLED $GOFLAGS $*" "$PULUMI_JOURNALING_UPSTREAM_ARCHIVE" > go.log'
        self.use_go(f'{log} && cp {name} "$6" && echo "$6/{name}"')

    def attempt(self, *targets, folder=None):
        """Call the backend as pip does."""
        calls = "; ".join(f"build.build_{target}('dist')" for target in targets)
        return subprocess.run(
            [sys.executable, "-c", f"from hatchling import build; {calls}"],
            cwd=folder or self.root,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
        )

    def build(self, *targets, folder=None):
        """Return the files built, a wheel before an sdist."""
        result = self.attempt(*targets, folder=folder)
        assert result.returncode == 0, result.stderr
        return sorted(((folder or self.root) / "dist").iterdir())
