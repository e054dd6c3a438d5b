"""A download's progress bar. It draws only on a terminal, and erases itself."""

from pulumi_journaling.messages import on_terminal, write

BAR_WIDTH = 20


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._visible = on_terminal()
        self._line = ""
        self.show(0)

    def show(self, done: int) -> None:
        if not self._visible:
            return
        bar = "#" * (BAR_WIDTH * done // self._total)
        line = f"Downloading Pulumi [{bar:<{BAR_WIDTH}}] {100 * done // self._total:3}% of {self._total / 1e6:.1f} MB"
        if line != self._line:
            self._line = line
            write(f"\r{line}")

    def close(self) -> None:
        if self._line:
            write(f"\r{' ' * len(self._line)}\r")
