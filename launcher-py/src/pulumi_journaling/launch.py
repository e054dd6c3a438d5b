"""The two commands. Each replaces itself with the CLI, which then owns the signals, streams and exit code."""

from __future__ import annotations

import os
import signal
import sys

from pulumi_journaling import hosts
from pulumi_journaling.locations import CACHE_VARIABLE, Bundle, current_bundle
from pulumi_journaling.messages import LauncherError, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def pulumi() -> None:
    _run(_become_cli, sys.argv[1:])


def pulumi_journaling() -> None:
    """The same CLI under a name that no other Pulumi shadows, plus the `launcher` commands."""
    arguments = sys.argv[1:]
    if arguments[:1] == ["launcher"]:
        from pulumi_journaling import commands

        _run(commands.run, arguments[1:])
        return
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        say("to prefetch, inspect, verify or prune the CLI's files, see `pulumi-journaling launcher --help`")
    _run(_become_cli, arguments)


def _run(command: Callable[[list[str]], None], arguments: list[str]) -> None:
    try:
        command(arguments)
    except (LauncherError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        # Dying of the signal, unlike exiting, also stops a shell script that is waiting for us.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        sys.exit(128 + signal.SIGINT)  # A container's first process outlives its own signal.


def _become_cli(arguments: list[str]) -> None:
    bundle = current_bundle()
    environment = _environment(bundle)
    if bundle.asset is None:
        hosts.tell_once(bundle.folder)
    elif not bundle.is_present():
        from pulumi_journaling import cache

        cache.install(bundle.asset, bundle.folder, unless=bundle.is_present)

    # Python ignores these two, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execve(bundle.cli, [bundle.cli, *arguments], environment)
    except OSError as error:
        advice = bundle.repair_advice()
        if isinstance(error, PermissionError) and bundle.asset:
            advice += f" If its file system is mounted noexec, set {CACHE_VARIABLE} to a folder elsewhere."
        raise LauncherError(f"cannot run {bundle.cli}: {error.strerror}. {advice}") from error


def _environment(bundle: Bundle) -> dict[str, str]:
    if os.pathsep in bundle.programs:
        raise LauncherError(
            f"{bundle.programs} cannot go on PATH, because it has a '{os.pathsep}' in it. "
            + (f"Set {CACHE_VARIABLE} to another folder." if bundle.asset else "Install into another folder.")
        )
    # execve refuses the nameless variable that some parents pass on.
    environment = {name: value for name, value in os.environ.items() if name}
    if not environment.setdefault("PULUMI_DIY_BACKEND_JOURNALING", "true").strip(" \t\r\n\"'"):
        # Empty means off, but is usually an undefined CI variable. This makes the CLI warn of it.
        environment["PULUMI_JOURNALING_LAUNCHED"] = "1"
    # The CLI prefers a language host on PATH to the one beside it, so ours must come first.
    environment["PATH"] = bundle.programs + os.pathsep + (environment.get("PATH") or os.defpath)
    return environment
