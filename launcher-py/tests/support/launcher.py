"""The launcher as pip would lay it out, run in a process of its own with a stand-in bundle."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import releases

DEADLINE_SECONDS = 120
PR_CAPBSET_DROP = 24
CAP_DAC_OVERRIDE = 1


class Launcher:
    def __init__(self, root, compiled_package):
        self.root = root
        self.package = shutil.copytree(compiled_package, root / "site" / "pulumi_journaling")
        self.home = root / "home"
        self.mirror = root / "mirror"
        self.cache = root / "cache"
        self.home.mkdir()
        self.mirror.mkdir()
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "PYTHONPATH": str(self.package.parent),
            "PULUMI_JOURNALING_CACHE": str(self.cache),
            "PULUMI_JOURNALING_MIRROR": str(self.mirror),
        }
        self.release(releases.bundle())

    def release(self, data):
        """Make data the bundle that this installation expects, and put it in the mirror folder."""
        self.bundle = data
        (self.package / "manifest.json").write_text(json.dumps(releases.manifest(data)))
        (self.mirror / releases.BUNDLE_NAME).write_bytes(data)

    def set(self, **variables):
        """Change the environment of later runs. None unsets a variable."""
        merged = self.environment | variables
        self.environment = {name: str(value) for name, value in merged.items() if value is not None}

    def start(self, *arguments, command="pulumi", prelude="", **options):
        script = f"import os, sys\n{prelude}\nfrom pulumi_journaling.launch import {command} as main; sys.exit(main())"
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [sys.executable, "-c", script, *arguments], env=self.environment, cwd=self.root, **(streams | options)
        )

    def run(self, *arguments, stdin=None, **options):
        return finish(self.start(*arguments, **options), stdin)

    def manage(self, *arguments, **options):
        return self.run("launcher", *arguments, command="pulumi_journaling", **options)

    def cached_files(self):
        """Everything in the cache but its lock."""
        return [path for path in self.cache.glob("bundles/**/*") if path.name != ".lock"]

    def cli(self):
        return Path(json.loads(self.manage("info", "--json").stdout)["cli"])

    def assert_works(self, **options):
        result = self.run("echo", "ran", **options)
        assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")

    def assert_refuses(self, *phrases, **options):
        """Check that a first run fails with one clear line and caches nothing. Return the line."""
        message = assert_one_error(self.run("echo", "ran", **options), *phrases)
        assert self.cached_files() == []
        return message


def finish(process, stdin=None):
    with process:
        try:
            stdout, stderr = process.communicate(stdin, timeout=DEADLINE_SECONDS)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def assert_one_error(result, *phrases):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert result.stderr.startswith("pulumi-journaling: error: "), result.stderr
    assert result.stderr.count("\n") == 1, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr
    return result.stderr


def obey_file_modes():
    """A preexec_fn that makes read-only folders read-only for root too, as tests in containers often run."""
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) != 0:
        raise PermissionError("cannot give up root's right to write everywhere; run the tests as another user")
