"""Where things are on disk.

    <cache>/bundles/<bundle name>-<start of its SHA-256>/    a downloaded bundle
    <cache>/notices/                                         what the user has already been told
    <package>/bundle/                                        the bundle of a wheel built from source

A bundle's folder holds pulumi/, the unpacked archive, and contents.json, its files' checksums.
"""

import os
import sys

from pulumi_journaling.manifest import Asset, Manifest
from pulumi_journaling.messages import LauncherError
from pulumi_journaling.platforms import current_platform

CACHE_VARIABLE = "PULUMI_JOURNALING_CACHE"
PACKAGE = os.path.dirname(os.path.abspath(__file__))


class Bundle:
    """This installation's bundle. It has no asset when the wheel itself holds it."""

    def __init__(self, folder: str, asset: Asset | None) -> None:
        self.folder = folder
        self.asset = asset
        self.programs = os.path.join(folder, "pulumi")
        self.cli = os.path.join(self.programs, "pulumi")

    def is_present(self) -> bool:
        return os.path.isfile(self.cli)

    def repair_advice(self) -> str:
        if self.asset:
            return "Run `pulumi-journaling launcher prefetch` to repair it."
        from pulumi_journaling.origin import reinstall_advice

        return reinstall_advice()


def current_bundle() -> Bundle:
    platform = current_platform()
    manifest = os.path.join(PACKAGE, "manifest.json")
    if not os.path.exists(manifest):
        return Bundle(os.path.join(PACKAGE, "bundle"), None)
    asset = Manifest(manifest).asset_for(platform)
    name = f"{asset.name.removesuffix('.tar.gz')}-{asset.sha256[:16]}"
    return Bundle(os.path.join(bundles_folder(), name), asset)


def bundles_folder() -> str:
    return os.path.join(cache_folder(), "bundles")


def cache_folder() -> str:
    if chosen := os.environ.get(CACHE_VARIABLE, "").strip():
        return os.path.abspath(os.path.expanduser(chosen))
    # The XDG specification says to ignore a relative path.
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    if not os.path.isabs(base):
        raise LauncherError(f"this user has no home folder for the cache. Set {CACHE_VARIABLE} to a writable folder.")
    return os.path.join(base, "pulumi-journaling")
