"""A person at a terminal who takes the default at every prompt. At the prompt of `up`, that is "no"."""

import contextlib
import os
import pty
import re
import termios
import threading
from collections.abc import Iterator
from typing import BinaryIO

PROMPT = re.compile(rb"\[Use arrows to move|[(\[]y/N[)\]]")
WHERE_IS_THE_CURSOR = b"\x1b[6n"
ESCAPES = re.compile(rb"\x1b(\[[0-9;?]*[A-Za-z]|[78])|\r")


@contextlib.contextmanager
def declining(log: BinaryIO) -> Iterator[int]:
    """Yields the terminal, and copies what it shows to the log."""
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (60, 200))
    person = threading.Thread(target=_answer, args=(keyboard, log), daemon=True)
    person.start()
    try:
        yield terminal
    finally:
        os.close(terminal)
        person.join(5)
        os.close(keyboard)


def _answer(keyboard: int, log: BinaryIO) -> None:
    unanswered = b""
    with contextlib.suppress(OSError):
        while shown := os.read(keyboard, 1 << 16):
            log.write(ESCAPES.sub(b"", shown))
            os.write(keyboard, b"\x1b[60;200R" * shown.count(WHERE_IS_THE_CURSOR))
            unanswered = unanswered[-40:] + shown
            if PROMPT.search(unanswered):
                unanswered = b""
                os.write(keyboard, b"\r")
