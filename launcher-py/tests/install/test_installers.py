"""pip, uv, pipx and Poetry themselves, on a checkout whose Go is a stand-in."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import installs, releases
from support.checkouts import Checkout

INSTALLERS = releases.REPOSITORY / "build/tools/installers/bin"
PROJECT = '[project]\nname = "site"\nversion = "1"\nrequires-python = ">=3.10,<4"\n'


class User:
    """A shell in a project's folder beside the checkout. Every installer keeps its files in the test's folder."""

    def __init__(self, root, version, caches):
        self.checkout = Checkout(root / "my checkout", version)
        self.commit("first")
        self.folder = root / "site"
        self.folder.mkdir()
        (self.folder / "pyproject.toml").write_text(PROJECT)
        self.environment = releases.build_environment() | {
            "PATH": f"{root}/bin:{self.checkout.root}/path:{INSTALLERS}:{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "SOURCE": str(self.checkout.root),
            "PULUMI_JOURNALING_CACHE": str(root / "cache"),
            "UV_CACHE_DIR": str(caches / "uv"),
            "UV_PYTHON": os.path.realpath(sys.executable),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_TOOL_DIR": str(root / "uv"),
            "UV_TOOL_BIN_DIR": str(root / "bin"),
            "PIPX_HOME": str(root / "pipx"),
            "PIPX_BIN_DIR": str(root / "bin"),
            "PIPX_MAN_DIR": str(root / "man"),
            "PIPX_DEFAULT_BACKEND": "pip",
            "POETRY_CACHE_DIR": str(caches / "poetry"),
            "POETRY_VIRTUALENVS_IN_PROJECT": "true",
            "POETRY_KEYRING_ENABLED": "false",
        }
        self.environment.pop("VIRTUAL_ENV", None)

    def commit(self, edition):
        """Make a commit whose CLI prints its edition and whether it would journal."""
        cli = f'#!/bin/sh\necho {edition} "$PULUMI_DIY_BACKEND_JOURNALING"\n'
        self.checkout.use_go_that_builds(releases.bundle(cli=cli.encode()))
        git = ["git", "-C", self.checkout.root, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        installs.run(*git, "init")
        installs.run(*git, "add", "--all")
        installs.run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", edition)

    def run(self, line):
        return installs.run("sh", "-ec", line, cwd=self.folder, env=self.environment).stdout

    def damage(self, prefix):
        """Remove the installed CLI, and return what the launcher then says."""
        Path(json.loads(self.run(f"{prefix}pulumi-journaling launcher info --json"))["cli"]).unlink()
        command = ["sh", "-c", f"{prefix}pulumi up"]
        return subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True).stderr


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return installs.bundle_name().split("-")[2], tmp_path_factory.mktemp("caches")


@pytest.fixture
def user(tmp_path, shared):
    return User(tmp_path, *shared)


@pytest.mark.parametrize(
    ("install", "prefix"),
    [
        ('"$PYTHON" -m venv v; v/bin/pip install --no-deps "git+file://$(echo "$SOURCE" | sed "s/ /%20/")"', "v/bin/"),
        ('uv tool install "$SOURCE"', ""),
        ('uv add "$SOURCE"', "uv run "),
        ('pipx install --pip-args=--no-compile "$SOURCE"', ""),
        ('poetry add "$SOURCE"', "poetry run "),
    ],
    ids=["pip from git", "uv tool", "uv add", "pipx", "poetry"],
)
def test_it_installs_and_its_repair_advice_works_as_printed(user, install, prefix):
    user.run(install)
    assert user.run(f"{prefix}pulumi up") == "first true\n"
    message = user.damage(prefix)
    (advice,) = re.findall("`(.*)`", message)
    assert re.search("/my( |%20)checkout", advice), message
    user.run(advice)
    assert user.run(f"{prefix}pulumi up") == "first true\n"


def test_a_source_that_is_gone_is_named_and_no_command_is_offered(user):
    user.run('uv tool install "$SOURCE"')
    user.checkout.root.rename(user.folder / "moved")
    message = user.damage("")
    assert f"{user.checkout.root}, which is gone" in message
    assert "`" not in message


def test_uvx_follows_a_checkout(user):
    assert user.run('uvx --from "$SOURCE" pulumi up') == "first true\n"
    user.commit("second")
    assert user.run('uvx --from "$SOURCE" pulumi up') == "second true\n"


def test_a_relative_path_to_upstreams_archive_counts_from_the_shells_folder(user):
    (user.folder / "upstream.tar.gz").touch()
    user.run('PULUMI_JOURNALING_UPSTREAM_ARCHIVE=upstream.tar.gz uv tool install "$SOURCE"')
    assert (user.checkout.root / "go.log").read_text().splitlines()[1] == str(user.folder / "upstream.tar.gz")
