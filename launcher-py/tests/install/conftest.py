"""The three ways to install, each into a fresh virtual environment, with the real CLI."""

import hashlib
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pulumi_journaling.platforms import current_platform
from support import installs, releases, server
from support.installs import run


@dataclass
class Installation:
    venv: Path
    environment: dict = field(default_factory=dict)
    release: server.Server | None = None


def pack(*programs):
    """Make an archive of a flat pulumi/ folder, as bundles and upstream's archives are."""
    return releases.tar_gz(
        *(releases.member(f"pulumi/{path.name}", path.read_bytes(), mode=path.stat().st_mode) for path in programs)
    )


def bundled_programs(installation):
    return installs.package_folder(installation.venv) / "bundle/pulumi"


def install_from_source(root, checkout, requirement, upstream_archive):
    environment = releases.build_environment() | {"PULUMI_JOURNALING_UPSTREAM_ARCHIVE": str(upstream_archive)}
    installs.pip_install(root / "venv", "--no-compile", requirement, cwd=checkout, env=environment)
    shutil.rmtree(checkout)
    return Installation(root / "venv")


@pytest.fixture(scope="session")
def from_path(tmp_path_factory):
    """`pip install .`, without upstream's archive."""
    root = tmp_path_factory.mktemp("from-path")
    checkout = installs.copy_checkout(root / "my checkout")
    # Go relinks what `make build` left only if it is out of date. The git install starts from nothing.
    if (releases.REPOSITORY / "bin").is_dir():
        shutil.copytree(releases.REPOSITORY / "bin", checkout / "bin")
    return install_from_source(root, checkout, ".", "none")


@pytest.fixture(scope="session")
def from_git(tmp_path_factory, from_path):
    """`pip install git+file://...`, of a commit that pins a stand-in for upstream's archive."""
    root = tmp_path_factory.mktemp("from-git")
    (root / "from-upstream.txt").write_text("stand-in")
    archive = root / "upstream.tar.gz"
    archive.write_bytes(pack(bundled_programs(from_path) / "pulumi-language-yaml", root / "from-upstream.txt"))

    checkout = installs.copy_checkout(root / "checkout")
    lock = checkout / "upstream.lock"
    key = f"archive-{current_platform()}"
    lock.write_text(
        re.sub(rf"{key} \w+", f"{key} {hashlib.sha256(archive.read_bytes()).hexdigest()}", lock.read_text())
    )
    git = ["git", "-C", checkout, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Pin a stand-in archive")
    return install_from_source(root, checkout, f"git+{checkout.as_uri()}", archive)


@pytest.fixture(scope="session")
def from_release(tmp_path_factory, from_path):
    """The pure wheel, with its release on a loopback server that redirects downloads as GitHub does."""
    root = tmp_path_factory.mktemp("from-release")
    bundle = pack(*bundled_programs(from_path).iterdir())
    installs.pip_install(root / "venv", "--no-compile", installs.build_pure_wheel(root, installs.bundle_name(), bundle))
    with server.Server(server.status(302, Location="/storage"), server.whole(bundle)) as release:
        environment = {"PULUMI_JOURNALING_MIRROR": release.url, "PULUMI_JOURNALING_CACHE": str(root / "cache")}
        yield Installation(root / "venv", environment, release)


@pytest.fixture(scope="session", params=["from_path", "from_git", "from_release"])
def installation(request):
    return request.getfixturevalue(request.param)
