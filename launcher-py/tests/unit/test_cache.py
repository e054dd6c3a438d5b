"""The cache holds whole bundles or none, whatever happens to a run."""

import resource
import signal

import pytest

from support import server
from support.launcher import DEADLINE_SECONDS, assert_one_error, finish, obey_file_modes


def on_opening(name, action):
    """A prelude that evaluates action whenever the launcher is about to open a file of this name."""
    return f"sys.addaudithook(lambda event, args: event == 'open' and str(args[0]).endswith('/{name}') and {action})"


def test_sixteen_first_runs_download_once_and_all_succeed(launcher, serve):
    release = serve(server.paused_halfway(launcher.bundle))
    # Each run reports that it has found the cache empty, and only then may the download end.
    announce = on_opening(".lock", "print(flush=True)")
    runs = [launcher.start("echo", "ran", prelude=announce) for _ in range(16)]
    assert [run.stdout.readline() for run in runs] == ["\n"] * 16
    release.resume.set()
    results = [finish(run) for run in runs]
    assert [(result.returncode, result.stdout, result.stderr) for result in results] == [(0, "ran\n", "")] * 16
    assert len(release.requests) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_download_is_silent_and_does_not_hold_up_the_next_run(launcher, serve, number):
    release = serve(server.paused_halfway(launcher.bundle), server.whole(launcher.bundle))
    process = launcher.start("echo", "ran", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert release.stalling.wait(DEADLINE_SECONDS)
    process.send_signal(number)
    result = finish(process)
    assert (result.returncode, result.stdout, result.stderr) == (-number, "", "")
    assert not any(path.is_file() for path in launcher.cached_files())
    launcher.assert_works()


def test_files_unpacked_by_a_killed_run_are_not_trusted_and_are_cleared(launcher, serve):
    release = serve(server.whole(launcher.bundle))
    kill = on_opening("LICENSE", "os.kill(os.getpid(), 9)")
    assert launcher.run("true", prelude=kill).returncode == -signal.SIGKILL
    (leftover,) = [path for path in launcher.cached_files() if path.name == "pulumi" and path.is_file()]
    launcher.assert_works()
    assert len(release.requests) == 2
    assert not leftover.exists()


def test_running_out_of_room_while_downloading(launcher):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    launcher.assert_refuses(str(launcher.cache), "Free some space", preexec_fn=limit_file_size)
    launcher.assert_works()


def test_a_full_disk_that_shows_only_when_files_are_synced(launcher):
    full = "import errno\ndef full(descriptor): raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))\nos.fsync = full"
    launcher.assert_refuses("No space left on device", "Free some space", prelude=full)


def test_a_read_only_home_names_the_variable_to_set(launcher):
    launcher.set(PULUMI_JOURNALING_CACHE=None)
    launcher.home.chmod(0o555)
    result = launcher.run("true", preexec_fn=obey_file_modes)
    assert_one_error(result, str(launcher.home), "Permission denied", "Set PULUMI_JOURNALING_CACHE")


def test_a_prefetched_cache_serves_other_users_and_may_be_read_only(launcher):
    assert launcher.manage("prefetch", umask=0o022).returncode == 0
    for path in [launcher.cache, *launcher.cache.rglob("*")]:
        mode = path.stat().st_mode
        assert mode & 0o5 == mode >> 6 & 0o5, path
        path.chmod(mode & 0o555)
    launcher.assert_works(preexec_fn=obey_file_modes)
    assert launcher.manage("prefetch", preexec_fn=obey_file_modes).returncode == 0


def test_a_cli_that_a_cache_cleaner_deleted_is_fetched_again(launcher):
    launcher.assert_works()
    launcher.cli().unlink()
    launcher.assert_works()


def test_a_cache_that_cannot_go_on_path_is_refused(launcher):
    launcher.set(PULUMI_JOURNALING_CACHE=launcher.root / "a:b")
    launcher.assert_refuses("cannot go on PATH", "PULUMI_JOURNALING_CACHE")


def test_a_relative_cache_with_spaces_works_after_the_cli_changes_folder(launcher):
    launcher.set(PULUMI_JOURNALING_CACHE="my cäche/")
    assert launcher.run("sh", "-c", "cd / && pulumi-language-yaml").stdout == "bundled host\n"
