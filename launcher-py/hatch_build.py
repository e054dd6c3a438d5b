"""Hatchling hooks that give the package its version and its CLI.

With a release's manifest, the wheel is pure and downloads the CLI on first use. Without one there
is nothing to download, so the build compiles this platform's bundle and puts it in the wheel.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

# The build reads manifests and unpacks bundles with the launcher's own code.
sys.path.insert(0, str(Path(__file__).parent / "src"))

from pulumi_journaling import archive, contents, hosts
from pulumi_journaling.manifest import Manifest
from pulumi_journaling.messages import LauncherError, say
from pulumi_journaling.platforms import current_platform

PACKAGE = "pulumi_journaling"
PACKAGE_SOURCE = f"launcher-py/src/{PACKAGE}"
MANIFEST_VARIABLE = "PULUMI_JOURNALING_MANIFEST"
ARCHIVE_VARIABLE = "PULUMI_JOURNALING_UPSTREAM_ARCHIVE"
GO_SETTINGS = "release/internal/run/build.env"

WHEEL_PLATFORMS = {
    "linux-x64": "linux_x86_64",
    "linux-arm64": "linux_aarch64",
    "darwin-x64": "macosx_12_0_x86_64",
    "darwin-arm64": "macosx_12_0_arm64",
}


class MetadataHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        with errors_reported():
            metadata["version"] = package_version(self.root)
        upstream = metadata["version"].partition(".post")[0]
        sdk = sdk_requirement(self.config.get("oldest-sdk", upstream), upstream)
        metadata["dependencies"] = [*self.config["dependencies"], sdk]


class BuildHook(BuildHookInterface[Any]):
    scratch: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        with errors_reported():
            manifest = self.find_manifest()
            if self.target_name == "sdist":
                build_data["force_include"].update(self.sdist_files(manifest))
            elif version == "editable":
                self.fill_source_tree(manifest)
            else:
                self.fill_wheel(manifest, build_data)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.scratch:
            self.scratch.cleanup()

    def find_manifest(self) -> Path | None:
        if embedded := embedded_manifest(self.root):
            return embedded
        if not (named := os.environ.get(MANIFEST_VARIABLE)):
            return None
        path = Path(self.root, as_typed(named))
        listed = Manifest(str(path)).version
        if listed != self.metadata.version:
            raise LauncherError(
                f"{path} lists bundles of {listed}, but upstream.lock says {self.metadata.version}. "
                f"Set {MANIFEST_VARIABLE} to this version's manifest."
            )
        return path

    def sdist_files(self, manifest: Path | None) -> dict[str, str]:
        if manifest:
            return {self.copy_to_scratch(manifest): f"{PACKAGE_SOURCE}/manifest.json"}
        return {os.path.join(self.root, name): name for name in self.config["go-sources"]}

    def fill_wheel(self, manifest: Path | None, build_data: dict[str, Any]) -> None:
        if manifest:
            build_data["force_include"][self.copy_to_scratch(manifest)] = f"{PACKAGE}/manifest.json"
            return
        bundle = self.scratch_folder() / "bundle"
        platform = compile_bundle(self.root, bundle)
        build_data["force_include"][str(bundle)] = f"{PACKAGE}/bundle"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{WHEEL_PLATFORMS[platform]}"

    def fill_source_tree(self, manifest: Path | None) -> None:
        package = Path(self.root, PACKAGE_SOURCE)
        shutil.rmtree(package / "bundle", ignore_errors=True)
        if manifest:
            (package / "manifest.json").write_bytes(manifest.read_bytes())
        else:
            (package / "manifest.json").unlink(missing_ok=True)
            compile_bundle(self.root, package / "bundle")

    def copy_to_scratch(self, path: Path) -> str:
        """Copy a file's bytes alone, so that its mode cannot change what is built."""
        return str(shutil.copyfile(path, self.scratch_folder() / path.name))

    def scratch_folder(self) -> Path:
        self.scratch = self.scratch or tempfile.TemporaryDirectory()
        return Path(self.scratch.name)


@contextmanager
def errors_reported() -> Iterator[None]:
    try:
        yield
    except LauncherError as error:
        say(f"error: {error}")
        raise SystemExit(1) from None


def embedded_manifest(root: str) -> Path | None:
    """Return the manifest of a release's sdist."""
    path = Path(root, PACKAGE_SOURCE, "manifest.json")
    return path if Path(root, "PKG-INFO").exists() and path.exists() else None


def package_version(root: str) -> str:
    """Only Go reads upstream.lock. A release's sdist must build without Go, and its manifest has the version."""
    if manifest := embedded_manifest(root):
        return Manifest(str(manifest)).version
    return go_run(root, "reading upstream.lock", "./release/version")


def as_typed(location: str) -> str:
    """Resolve a relative path as the user meant it. Installers build in another folder, but leave PWD alone."""
    location = os.path.expanduser(location.strip())
    meant = os.path.join(os.environ.get("PWD", ""), location)
    return meant if location not in ("", "none") and os.path.exists(meant) else location


def go_run(root: str, purpose: str, *arguments: str) -> str:
    """Run one of the project's Go programs, and return what it prints."""
    go = shutil.which("go")
    if not go:
        raise LauncherError(
            "installing from source compiles the CLI, but there is no `go` on PATH. "
            "Install Go from https://go.dev/dl/ and try again."
        )
    environment = {name: value for name, value in os.environ.items() if name not in ("GOOS", "GOARCH")}
    environment[ARCHIVE_VARIABLE] = as_typed(environment.get(ARCHIVE_VARIABLE, ""))
    environment.update(re.findall(r"(?m)^(\w+)=(.*)$", Path(root, GO_SETTINGS).read_text(encoding="utf-8")))
    result = subprocess.run([go, "run", *arguments], cwd=root, env=environment, stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        raise LauncherError(f"{purpose} failed; the cause is printed above.")
    return os.fsdecode(result.stdout.strip())


def sdk_requirement(oldest: str, upstream: str) -> str:
    if [int(part) for part in oldest.split(".")] < [int(part) for part in upstream.split(".")]:
        return f"pulumi>={oldest},<={upstream}"
    return f"pulumi=={upstream}"


def compile_bundle(root: str, destination: Path) -> str:
    """Build this machine's bundle, unpack it at destination and return its platform."""
    current_platform()  # Refuses an unsupported platform before minutes of compiling.
    say("compiling the CLI with Go; a first build takes several minutes")
    with tempfile.TemporaryDirectory() as out:
        bundle = Path(root, go_run(root, "compiling the CLI", "./release", "bundle", "--from-source", "--out", out))
        with bundle.open("rb") as file:
            archive.unpack(file, destination)
    contents.record(destination)
    if missing := hosts.missing(str(destination)):
        say(hosts.advice(missing, "Install it again."))
    return next(platform for platform in WHEEL_PLATFORMS if bundle.name.endswith(f"-{platform}.tar.gz"))
