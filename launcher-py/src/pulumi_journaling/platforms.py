"""The platforms that have a bundle."""

import os
import sys

from pulumi_journaling.messages import LauncherError

SYSTEMS = ("linux", "darwin")
ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}
SUPPORTED = "The CLI runs on Linux and macOS, on x86-64 and ARM64."


def current_platform() -> str:
    """Name this machine as bundles do, such as linux-x64."""
    system = sys.platform
    if system in ("win32", "cygwin", "msys"):
        raise LauncherError(f"Windows is not supported. {SUPPORTED} Install it under WSL instead.")
    machine = os.uname().machine
    if system not in SYSTEMS or machine not in ARCHITECTURES:
        raise LauncherError(f"{system} on {machine} is not supported. {SUPPORTED}")
    return f"{system}-{ARCHITECTURES[machine]}"
