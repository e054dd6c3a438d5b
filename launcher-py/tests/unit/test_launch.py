"""The launcher becomes the CLI, and leaves no trace of itself."""

import os
import signal
import subprocess

import pytest

from support import releases, server
from support.launcher import assert_one_error, finish


@pytest.mark.parametrize("command", ["pulumi", "pulumi_journaling"])
def test_arguments_streams_and_exit_code_are_the_clis_own(launcher, command):
    script = 'printf "[%s]" "$@"; cat; echo oops >&2; exit 42'
    result = launcher.run("sh", "-c", script, "sh", "two words", "", "--help", "é$*", stdin="typed", command=command)
    assert (result.returncode, result.stdout, result.stderr) == (42, "[two words][][--help][é$*]typed", "oops\n")


def test_bytes_that_are_not_text_pass_through(launcher):
    launcher.set(ODD=os.fsdecode(b"\xff"))
    result = launcher.run("sh", "-c", 'printf %s "$ODD$0"', os.fsdecode(b"\xfe"), text=False)
    assert result.stdout == b"\xff\xfe"


def test_the_cli_keeps_the_process_id_and_gets_the_signal(launcher):
    process = launcher.start("sh", "-c", "trap 'exit 7' TERM; echo $$; while :; do sleep 0.05; done")
    assert int(process.stdout.readline()) == process.pid
    process.terminate()
    assert finish(process).returncode == 7


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGXFSZ])
def test_signals_that_python_ignores_are_restored(launcher, number):
    assert launcher.run("sh", "-c", f"ulimit -c 0; kill -{int(number)} $$").returncode == -number


def test_a_closed_stderr_does_not_stop_a_first_run(launcher):
    launcher.assert_works(preexec_fn=lambda: os.close(2))


@pytest.mark.parametrize(("before", "after"), [(None, "true"), ("false", "false"), ("", "")])
def test_journaling_is_turned_on_only_when_unset(launcher, before, after):
    launcher.set(PULUMI_DIY_BACKEND_JOURNALING=before)
    assert launcher.run("printenv", "PULUMI_DIY_BACKEND_JOURNALING").stdout == after + "\n"


@pytest.mark.parametrize(("value", "told"), [(None, ""), ("false", ""), ("", "1\n"), (" ", "1\n")])
def test_the_cli_is_told_when_an_empty_value_hides_the_default(launcher, value, told):
    launcher.set(PULUMI_DIY_BACKEND_JOURNALING=value)
    assert launcher.run("printenv", "PULUMI_JOURNALING_LAUNCHED").stdout == told


def test_the_bundles_hosts_win_over_those_on_path(launcher):
    other = launcher.home / "pulumi-language-yaml"
    other.write_text("#!/bin/sh\necho other host\n")
    other.chmod(0o755)
    launcher.set(PATH=f"{launcher.home}:{os.defpath}")
    assert launcher.run("pulumi-language-yaml").stdout == "bundled host\n"


@pytest.mark.parametrize("path", [None, ""])
def test_a_missing_path_does_not_come_to_include_the_working_folder(launcher, path):
    launcher.set(PATH=path)
    assert launcher.run("printenv", "PATH").stdout == f"{launcher.cli().parent}:{os.defpath}\n"


def test_a_warm_run_makes_no_request_and_writes_nothing(launcher, serve):
    def modification_times():
        return {path: path.stat().st_mtime_ns for path in launcher.root.rglob("*")}

    release = serve(server.whole(launcher.bundle))
    launcher.assert_works()
    before = modification_times()
    launcher.assert_works()
    assert len(release.requests) == 1
    assert modification_times() == before


def test_a_warm_run_imports_nothing_slow(launcher):
    launcher.assert_works()
    slow = ["argparse", "dataclasses", "hashlib", "pathlib", "ssl", "tarfile", "typing", "urllib"]
    launcher.assert_works(prelude=f"sys.modules.update(dict.fromkeys({slow}))")


@pytest.mark.parametrize(
    ("prelude", "phrase"),
    [
        ("sys.platform = 'win32'; del os.uname; sys.modules['fcntl'] = None", "Windows is not supported"),
        ("sys.platform = 'freebsd14'", "freebsd14 on "),
        ("os.uname = lambda: os.uname_result(['', '', '', '', 'riscv64'])", "on riscv64 is not supported"),
    ],
)
def test_unsupported_platforms_are_named(launcher, prelude, phrase):
    # The standard library must load for the real platform.
    prelude = f"import importlib.metadata, shutil\n{prelude}"
    launcher.assert_refuses(phrase, "Linux and macOS", prelude=prelude)
    assert_one_error(launcher.manage("prefetch", prelude=prelude), phrase)


def test_a_cli_that_cannot_run_says_how_to_repair_it(launcher):
    launcher.assert_works()
    launcher.cli().chmod(0o644)
    assert_one_error(launcher.run("true"), "Permission denied", "launcher prefetch", "noexec")


def test_only_the_long_name_has_launcher_commands(launcher):
    launcher.release(releases.bundle(cli=b'#!/bin/sh\necho cli "$@"\n'))
    assert launcher.run("launcher", "info").stdout == "cli launcher info\n"
    result = launcher.run("--help", command="pulumi_journaling", stderr=subprocess.STDOUT)
    assert result.stdout.endswith("see `pulumi-journaling launcher --help`\ncli --help\n")
