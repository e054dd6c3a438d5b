"""A stack on a file backend, and the CLI's runs on it."""

import contextlib
import json
import os
import shutil
import subprocess
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from harness import inline, terminal
from harness.cloud import Cloud
from harness.processes import ISOLATION, ROOT, RUN_MARK, TOOLS, end_survivors
from harness.program import Program
from harness.proxy import Ambush
from harness.state import State

PROJECT = "shop"
STOPPED = 23
RUN_SECONDS = 600
PARALLEL = 8
LOCK_TIMEOUT = {"PULUMI_DIY_BACKEND_LOCK_TIMEOUT": "10m"}


def cli_under_test() -> Path:
    return Path(os.environ.get("PULUMI_BIN_DIR") or ROOT / "bin").resolve() / "pulumi"


@dataclass(frozen=True)
class Run:
    code: int
    output: str = field(repr=False)
    log: Path
    mark: str = field(repr=False)
    seconds: float

    def succeeded(self) -> "Run":
        assert self.code == 0, f"exit {self.code}; see {self.log}\n{self.output[-3000:]}"
        return self


class Stack:
    """Its folder holds the project, the backend, and a numbered log of each run."""

    def __init__(
        self,
        cloud: Cloud,
        folder: Path,
        name: str = "dev",
        always_warm: bool = False,
        cli: Path | None = None,
        env: dict[str, str] | None = None,
    ) -> None:
        self.cloud, self.folder, self.name, self._always_warm = cloud, folder, name, always_warm
        self._cli = cli or cli_under_test()
        self._marks: list[str] = []
        self.parallel = PARALLEL
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "backend").mkdir(parents=True)
        (folder / "Pulumi.yaml").write_text(f"name: {PROJECT}\nruntime: python\n")
        self.env = {
            **ISOLATION,
            **cloud.env,
            "PATH": f"{TOOLS / 'pulumi-providers'}:{ISOLATION['PATH']}",
            "HOME": str(folder / "home"),
            "USER": "ci",
            "TERM": "xterm",
            "PULUMI_BACKEND_URL": (folder / "backend").as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "test",
            "PULUMI_DIY_BACKEND_JOURNALING": "true",
            "PULUMI_STACK": name,
            **(env or {}),
        }
        self.run("stack", "init", name).succeeded()

    def close(self) -> None:
        for mark in self._marks:
            end_survivors(mark)

    def up(self, program: Program, *flags: str, env: dict[str, str] | None = None) -> Run:
        return self.run("up", "--yes", *flags, program=program, env=env)

    def deploy(self, program: Program) -> Run:
        return self.up(program, "--skip-preview").succeeded()

    def job(self, program: Program | None, settings: dict[str, str] = LOCK_TIMEOUT) -> Run:
        """What CI runs after a kill: an update to the program, or with none a destroy."""
        return self.run("destroy" if program is None else "up", "--yes", program=program, env=settings, cold=True)

    def kill(self, program: Program | None, ambush: Ambush, with_plugins: bool = False) -> Run:
        """Sends SIGKILL to the CLI, when its update or destroy runs into the ambush."""
        with self.cloud.proxy.ruled_by(ambush):
            try:
                command = "destroy" if program is None else "up"
                run = self.run(command, "--yes", "--skip-preview", program=program, ambush=ambush, cold=True)
                if with_plugins:
                    end_survivors(run.mark)
            finally:
                ambush.released.set()
        assert ambush.sprung.is_set(), f"the run ended before its kill; see {run.log}\n{run.output[-3000:]}"
        return run

    def run(
        self,
        *words: str,
        program: Program | None = None,
        env: dict[str, str] | None = None,
        ambush: Ambush | None = None,
        on_terminal: bool = False,
        cold: bool = False,
    ) -> Run:
        """A cold run starts all of its provider, as a user's does."""
        borrowed = {} if cold and not self._always_warm else self.cloud.warm_env
        mark = uuid.uuid4().hex
        self._marks.append(mark)
        log = self.folder / f"{len(self._marks):02}-{'killed-' if ambush else ''}{words[0]}.log"
        command = [str(self._cli), *words]
        if words[0] in ("up", "preview", "refresh", "destroy"):
            command += ["--parallel", str(self.parallel)]
        with contextlib.ExitStack() as scope:
            output = scope.enter_context(log.open("ab", buffering=0))
            settings = [f"{name}={value}" for name, value in (env or {}).items()]
            output.write(f"$ {' '.join([*settings, 'pulumi', *command[1:]])}\n".encode())
            if program is not None:
                address = scope.enter_context(inline.serving(self.cloud.provider, program, self.folder / "sdk.log"))
                command += ["--client", address, "--exec-kind", "auto.inline"]
            screen = scope.enter_context(terminal.declining(output)) if on_terminal else None
            started = time.monotonic()
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**self.env, **borrowed, **(env or {}), RUN_MARK: mark},
                stdin=screen or subprocess.DEVNULL,
                stdout=screen or output,
                stderr=screen or output,
                start_new_session=True,
            )
            try:
                while process.poll() is None and not (ambush and ambush.sprung.is_set()):
                    assert time.monotonic() - started < RUN_SECONDS, f"the CLI hangs; see {log}"
                    time.sleep(0.01)
            finally:
                seconds = time.monotonic() - started
                process.kill()
                process.wait()
                # What a killed run leaves is for the product to deal with. The bridge leaves a child after any run.
                if not ambush:
                    end_survivors(mark)
            output.write(f"[exit {process.returncode} after {seconds:.1f} s]\n".encode())
        return Run(process.returncode, log.read_text(errors="replace"), log, mark, seconds)

    def state(self) -> State:
        """The state, or for an unfinished stack what recovery would make of it. It changes nothing."""
        backend = self.folder / "backend"
        checkpoint = Path(".pulumi/stacks") / PROJECT / f"{self.name}.json"
        stored = json.loads((backend / checkpoint).read_text())
        if "unfinishedJournal" in stored:
            copy = self.folder / "recovered"
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(backend, copy)
            self.run(
                "state", "journal", "recover", "--take-over", env={"PULUMI_BACKEND_URL": copy.as_uri()}
            ).succeeded()
            stored = json.loads((copy / checkpoint).read_text())
        return State(stored["checkpoint"].get("latest") or {})
