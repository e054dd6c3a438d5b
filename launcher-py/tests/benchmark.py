"""Measures what the launcher adds to a bare Python start, once the bundle is in place.

The CLI is a copy of `true`, whose own start counts against the launcher.
"""

import os
import platform
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support import installs, releases

ROUNDS = 200
TARGET_MILLISECONDS = 30


def install_both_kinds(root):
    """Return a virtual environment for each kind of wheel, and the environment to run them in."""
    name = installs.bundle_name()
    bundle = releases.bundle(cli=Path(shutil.which("true")).read_bytes(), missing_hosts=["python"])
    (root / name).write_bytes(bundle)
    wheel = installs.build_pure_wheel(root, name, bundle)
    environment = {"PULUMI_JOURNALING_CACHE": str(root / "cache"), "PULUMI_JOURNALING_MIRROR": str(root)}
    pure, source = root / "pure", root / "source"
    installs.pip_install(pure, "--no-deps", wheel, "certifi")
    installs.run(pure / "bin/pulumi", env=environment)
    installs.pip_install(source, "--no-deps", wheel)
    (cached,) = root.glob("cache/bundles/pulumi-*")
    shutil.copytree(cached, installs.package_folder(source) / "bundle")
    (installs.package_folder(source) / "manifest.json").unlink()
    installs.run(source / "bin/pulumi", env=environment)
    return pure, source, environment


def milliseconds(command, environment):
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True)
    return (time.perf_counter() - start) * 1000


def main():
    with tempfile.TemporaryDirectory() as root:
        pure, source, environment = install_both_kinds(Path(root))
        commands = {
            "bare Python": [pure / "bin/python", "-c", "pass"],
            "pure wheel": [pure / "bin/pulumi"],
            "source wheel": [source / "bin/pulumi"],
        }
        # Taking turns spreads any change in the machine's load over all three.
        rounds = [{name: milliseconds(run, environment) for name, run in commands.items()} for _ in range(ROUNDS)]

    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"Medians of {ROUNDS} runs; the target is at most {TARGET_MILLISECONDS} ms over bare Python.")
    for name in commands:
        total = statistics.median(times[name] for times in rounds)
        overhead = statistics.median(times[name] - times["bare Python"] for times in rounds)
        print(f"{name:<13} {total:6.1f} ms {overhead:+6.1f} ms")


if __name__ == "__main__":
    main()
