import compileall
import contextlib
import shutil

import pytest

from support.launcher import Launcher
from support.releases import REPOSITORY
from support.server import Server


@pytest.fixture(scope="session")
def compiled_package(tmp_path_factory):
    package = tmp_path_factory.mktemp("compiled") / "pulumi_journaling"
    ignored = shutil.ignore_patterns("__pycache__", "bundle", "manifest.json")
    shutil.copytree(REPOSITORY / "launcher-py/src/pulumi_journaling", package, ignore=ignored)
    assert compileall.compile_dir(package, quiet=1)
    return package


@pytest.fixture
def launcher(tmp_path, compiled_package):
    return Launcher(tmp_path, compiled_package)


@pytest.fixture
def serve(launcher):
    """Start a server with the given replies, and make it the launcher's mirror."""
    with contextlib.ExitStack() as servers:

        def start(*replies, tls=None):
            server = servers.enter_context(Server(*replies, tls=tls))
            launcher.set(PULUMI_JOURNALING_MIRROR=server.url)
            return server

        yield start
