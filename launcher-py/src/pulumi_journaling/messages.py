"""What the launcher tells the user. It all goes to stderr, since programs parse the CLI's stdout."""

import sys


class LauncherError(Exception):
    """A failure that the user can act on. Its text names the cause and the next step."""


def printable(text: str) -> str:
    """Escape control characters, so that a path or a server's words cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    write(f"pulumi-journaling: {printable(message)}\n")


def write(text: str) -> None:
    if sys.stderr is None:
        return
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        return  # A closed or full stderr is no reason to keep the CLI from running.


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
