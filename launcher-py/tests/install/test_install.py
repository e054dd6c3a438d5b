"""What a user can do after each kind of install."""

import contextlib
import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import installs, releases
from support.launcher import DEADLINE_SECONDS, finish

PROGRAMS = Path(__file__).parent / "programs"


class Shell:
    """A new user's shell, with the virtual environment active and another Pulumi further along PATH."""

    def __init__(self, installation, root):
        self.folder = root / "project"
        for name in ("project", "home", "state", "tmp", "other-pulumi"):
            (root / name).mkdir()
        for name in ("pulumi", "pulumi-language-yaml"):
            (root / "other-pulumi" / name).write_text("#!/bin/sh\necho the other Pulumi ran >&2; exit 1\n")
            (root / "other-pulumi" / name).chmod(0o755)
        self.environment = {
            "PATH": f"{installation.venv}/bin:{root}/other-pulumi:{os.defpath}",
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "PULUMI_BACKEND_URL": (root / "state").as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "test",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_HIDE_NOTIFICATIONS": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "GCE_METADATA_HOST": "127.0.0.1:1",
            **installation.environment,
        }

    def start(self, line):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(line.split(), cwd=self.folder, env=self.environment, start_new_session=True, **streams)

    def run(self, line):
        result = finish(self.start(line))
        assert result.returncode == 0, f"{line} failed:\n{result.stdout}{result.stderr}"
        return result

    def kill_at_gate(self, line):
        """Start a deployment, kill it when its program reads the file "gate", and open the gate for later runs."""
        gate = self.folder / "gate"
        os.mkfifo(gate)
        with contextlib.ExitStack() as cleanup:
            deployment = cleanup.enter_context(self.start(line))
            try:
                cleanup.callback(os.close, open_once_read(gate, deployment))
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(deployment.pid, signal.SIGKILL)
            assert deployment.wait() == -signal.SIGKILL
        gate.unlink()
        gate.write_text("hello")

    def stashes(self, stack):
        """Map the name of each Stash in the state to its ID."""
        deployment = json.loads(self.run(f"pulumi stack export --stack {stack}").stdout)["deployment"]
        stashes = [resource for resource in deployment.get("resources", []) if resource["type"].endswith(":Stash")]
        return {resource["urn"].rpartition("::")[2]: resource["id"] for resource in stashes}

    def recover(self, stack):
        """Check that the kill left a journal, which only the launcher's setting turns on, and recover it."""
        status = finish(self.start(f"pulumi state journal status --stack {stack} --json"))
        assert json.loads(status.stdout)["journal"]["entries"] > 0
        self.run(f"pulumi state journal recover --stack {stack} --yes")
        return self.stashes(stack)


def open_once_read(pipe, process):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
        time.sleep(0.05)
    process.kill()
    raise AssertionError(f"the program never reached its gate: {process.communicate(timeout=DEADLINE_SECONDS)}")


@pytest.fixture
def shell(installation, tmp_path):
    return Shell(installation, tmp_path)


def test_both_commands_are_the_journaling_cli_of_the_installed_version(shell):
    version = json.loads(shell.run("pulumi-journaling launcher info --json").stdout)["version"]
    expected = "v" + version.replace(".post", "+journaling.") + "\n"
    assert shell.run("pulumi version").stdout == shell.run("pulumi-journaling version").stdout == expected
    shell.run("pulumi-journaling launcher verify")


def test_a_yaml_project_survives_a_kill(shell):
    stack = "organization/yaml-site/dev"
    shutil.copy(PROGRAMS / "Pulumi.yaml", shell.folder)
    shell.run("pulumi stack init dev")
    shell.kill_at_gate("pulumi up --yes --skip-preview")
    shell.run("pulumi cancel --yes")
    recovered = shell.recover(stack)
    assert list(recovered) == ["first"]

    result = shell.run("pulumi up --yes --skip-preview")
    assert 'greeting: "hello"' in result.stdout
    assert "warning" not in result.stdout + result.stderr
    assert shell.stashes(stack)["first"] == recovered["first"]
    shell.run("pulumi destroy --yes --skip-preview")
    assert shell.stashes(stack) == {}


def test_an_automation_api_program_survives_a_kill(shell):
    stack = "organization/inline-site/dev"
    shutil.copy(PROGRAMS / "inline.py", shell.folder)
    shell.kill_at_gate("python inline.py up")
    shell.run("python inline.py cancel")
    recovered = shell.recover(stack)
    assert list(recovered) == ["first"]

    assert shell.run("python inline.py up").stdout == "hello\n"
    assert shell.stashes(stack)["first"] == recovered["first"]
    shell.run("python inline.py destroy")
    assert shell.stashes(stack) == {}


def test_the_automation_api_finds_our_cli_in_an_environment_that_is_not_active(from_release, tmp_path):
    shell = Shell(from_release, tmp_path)
    shell.environment["PATH"] = shell.environment["PATH"].partition(":")[2]
    recipe = (releases.REPOSITORY / "docs/install.md").read_text().partition("```python\n")[2].partition("```")[0]
    preamble = "import sys\nfrom pulumi import automation\ndef program(): pass\n"
    (shell.folder / "recipe.py").write_text(f"{preamble}{recipe}stack.up()\nprint(stack.workspace.pulumi_version)")
    assert "+journaling." in shell.run(f"{from_release.venv}/bin/python recipe.py").stdout


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_the_build_reads_any_lock_that_the_release_tool_does(tmp_path, encoding):
    lock = installs.copy_checkout(tmp_path) / "upstream.lock"
    lock.write_text("# café\n" + re.sub(r"(?m)^revision \d+", "revision 41", lock.read_text()), encoding=encoding)
    version = installs.run(sys.executable, "-m", "hatchling", "metadata", "version", cwd=tmp_path).stdout
    assert version.endswith(".post41\n")


def test_a_build_without_upstreams_archive_names_the_missing_hosts_once(from_path, tmp_path):
    shell = Shell(from_path, tmp_path)
    notice = shell.run("pulumi version").stderr
    assert "no language hosts for" in notice
    assert "python" in notice
    assert shell.run("pulumi version").stderr == ""


def test_a_build_with_upstreams_archive_holds_its_files(from_git, tmp_path):
    assert (installs.package_folder(from_git.venv) / "bundle/pulumi/from-upstream.txt").read_text() == "stand-in"


def test_a_release_is_downloaded_once_and_quietly(from_release, tmp_path):
    assert Shell(from_release, tmp_path).run("pulumi version").stderr == ""
    assert [request.path for request in from_release.release.requests] == [f"/{installs.bundle_name()}", "/storage"]


@pytest.mark.parametrize(("name", "cause"), [("other.tar.gz", "wrong checksum"), ("absent.tar.gz", "no such file")])
def test_an_upstream_archive_that_is_wrong_or_absent_fails_the_build(tmp_path, name, cause):
    (tmp_path / "other.tar.gz").write_bytes(releases.bundle())
    archive = tmp_path / name
    result = subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist"],
        cwd=releases.REPOSITORY,
        env=releases.build_environment() | {"PULUMI_JOURNALING_UPSTREAM_ARCHIVE": str(archive)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=installs.BUILD_DEADLINE_SECONDS,
    )
    assert result.returncode != 0
    assert cause in result.stdout
    assert list(tmp_path.glob("dist/*")) == []
