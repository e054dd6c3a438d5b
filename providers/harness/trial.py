"""One trial: a kill, the job that follows it, and the proof that the stack is whole again."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from harness.audit import Audit, Harm, Moment
from harness.program import Program, at
from harness.proxy import Ambush
from harness.scenario import Commit, Scenario
from harness.stack import LOCK_TIMEOUT, STOPPED, Run, Stack
from harness.state import State, name_of

HEALED = "healed"
STOPPED_SAFELY = "stopped with exit 23, and healed once that was answered"
BLOCKED = "could not delete what holds a leftover"
CLASHED = "could not make again what it had yet to delete"
FAILED = "failed"
MAX_STOPS = 4


@dataclass
class PendingCreate:
    type: str
    name: str
    has_fixed_name: bool
    has_generated_name: bool
    is_abandoned: bool
    is_settled_at_once: bool = False
    is_asked_about: bool = False
    # By the first job that did not stop.
    is_settled: bool = False


@dataclass
class Result:
    cloud: str
    phase: str
    sequel: str
    story: str
    outcome: str = FAILED
    creates: list[PendingCreate] = field(default_factory=list)
    harms: list[Harm] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


class UnhealedError(Exception):
    pass


class Trial:
    def __init__(self, stack: Stack, audit: Audit, scenario: Scenario) -> None:
        self.stack, self.cloud, self.audit, self.scenario = stack, stack.cloud, audit, scenario
        self.result = Result(self.cloud.name, scenario.phase, scenario.sequel, str(scenario))

    def run(self) -> Result:
        killed = self._kill()
        try:
            self.result.outcome = self._heal(killed)
        except UnhealedError as error:
            self.result.faults += error.args
        return self.result

    def _look(self, when: str) -> Moment:
        moment = self.audit.look(self.stack.state())
        cloud = {str(thing): thing.fields for thing in self.audit.ours(moment.inventory)}
        (self.stack.folder / f"{when}.json").write_text(
            json.dumps({"cloud": cloud, "state": moment.state.deployment}, indent=2)
        )
        return moment

    def _kill(self) -> Moment:
        scenario = self.scenario
        if scenario.deployed.program:
            self.stack.deploy(scenario.deployed.program)
            differences = self.audit.differences(self._look("deployed"), scenario.deployed.program)
            assert not differences, f"the audit is wrong about a stack that was never killed: {differences}"
        ambush = Ambush(self.cloud.is_write, scenario.nth_write, scenario.write_lands)
        self.stack.kill(scenario.killed and scenario.killed.program, ambush)
        assert ambush.request
        self.result.story += f" (the write was {self.cloud.describe(ambush.request)})"
        moment = self._look("killed")
        declared = {resource.name: resource for resource in (scenario.killed or scenario.deployed).program}
        for resource in moment.state.pending("creating"):
            name = name_of(resource)
            is_fixed = declared[name].has_fixed_name
            is_generated = not is_fixed and any(at(resource["inputs"], path) for path in ("name", "metadata.name"))
            self.result.creates.append(
                PendingCreate(resource["type"], name, is_fixed, is_generated, name in scenario.abandoned)
            )
        return moment

    def _heal(self, killed: Moment) -> str:
        commit = self.scenario.next
        program = commit.program if commit else []
        settings = LOCK_TIMEOUT
        if self.scenario.cancels:
            _succeed(self.stack.run("cancel", "--yes"))
            settings = {}
        if self.scenario.sequel == "declined":
            self._decline(killed.state, program, settings)
        job, now = self._job(killed, settings, "after-the-job")
        for create in self._settled(now):
            create.is_settled_at_once = True
        healed = STOPPED_SAFELY if job.code == STOPPED else HEALED
        for stop in range(MAX_STOPS):
            if job.code == STOPPED:
                self._answer(job, now)
                job, now = self._job(now, settings, f"after-stop-{stop + 1}")
        for create in self._settled(now):
            create.is_settled = True
        if job.code != 0 and "StillInUse" in job.output and self.audit.leftovers(now):
            return BLOCKED
        # The engine deletes a replaced subnet last, so a revert finds its addresses taken, with nothing pending for it.
        if job.code != 0 and "InvalidSubnet.Conflict" in job.output and _has_only_replaced_subnets(killed.state):
            return CLASHED
        _succeed(job)
        self._agree("after the job", now, program)
        if not commit:
            _expect("after the destroy", [f"{thing} is left" for thing in self.audit.ours(now.inventory)])
            return healed
        unnamed = [thing for thing in self.audit.leftovers(now) if thing.made_for not in job.output]
        _expect("the job", [f"it does not name the leftover {thing}" for thing in unnamed])
        _succeed(self.stack.run("preview", "--expect-no-changes", program=program))
        if program:
            now = self._refresh(self._change(commit, now), commit)
        self._destroy(now)
        return healed

    def _job(self, before: Moment, settings: dict[str, str], when: str) -> tuple[Run, Moment]:
        commit = self.scenario.next
        job = self.stack.job(commit.program if commit else None, settings)
        now = self._look(when)
        self.result.harms += self.audit.harms(before, now, commit.program if commit else [], finished=job.code == 0)
        return job, now

    def _decline(self, recovered: State, program: Program, settings: dict[str, str]) -> None:
        run = self.stack.run("up", program=program, env=settings, on_terminal=True)
        if run.code != STOPPED and "confirmation declined" not in run.output:
            raise UnhealedError(f"{run.log.name} ended with exit {run.code} before its prompt")
        if _substance(self._look("declined").state) != _substance(recovered):
            self.result.faults.append("the state changed although the prompt was declined")

    def _settled(self, now: Moment) -> list[PendingCreate]:
        left = set(map(name_of, now.state.pending("creating")))
        return [create for create in self.result.creates if create.name not in left]

    def _answer(self, stop: Run, now: Moment) -> None:
        """Plays a person, who looks in the cloud for what the message lists and pastes one of its two commands."""
        if self.scenario.cancels and (run := self.stack.run("state", "pending", "resolve", "--yes")).code != STOPPED:
            _succeed(run)
        message = stop.output.rpartition("\nerror: ")[2]
        commands = [shlex.split(line) for line in re.findall(r"^ +pulumi (state pending .*)$", message, re.MULTILINE)]
        for adopt, clear in zip(commands[::2], commands[1::2], strict=True):
            name = name_of({"urn": clear[-1]})
            made = [thing.id for thing in self.audit.leftovers(now) if thing.made_for == name]
            command = [*adopt[:-1], made[0]] if made else clear
            _succeed(self.stack.run(*command, env={"PULUMI_SKIP_CONFIRMATIONS": "true"}))
            for create in self.result.creates:
                create.is_asked_about |= create.name == name

    def _agree(self, when: str, now: Moment, program: Program) -> None:
        _expect(when, self.audit.differences(now, program))
        if self.result.harms:
            raise UnhealedError(f"harm was done {when}")

    def _change(self, commit: Commit, before: Moment) -> Moment:
        program = commit.revised(keeping_optional_tag=False).program
        _succeed(self.stack.up(program, "--skip-preview"))
        now = self._look("changed")
        self.result.harms += self.audit.harms(before, now, program, finished=True)
        self._agree("after a change and a removed field", now, program)
        return now

    def _refresh(self, before: Moment, commit: Commit) -> Moment:
        drifting = commit.shop.drifting
        self.cloud.retag(before.held()[drifting], "revision", "drifted")
        _succeed(self.stack.run("refresh", "--yes", "--skip-preview"))
        now = self._look("refreshed")
        if now.held().keys() != before.held().keys():
            raise UnhealedError(f"the refresh lost {sorted(before.held().keys() - now.held().keys())}")
        if at(now.state.named(drifting)["outputs"], f"{self.cloud.tags}.revision") != "drifted":
            raise UnhealedError(f"the refresh missed a change to {drifting}")
        return now

    def _destroy(self, before: Moment) -> None:
        # Only a person may end a record that later runs have gone past.
        if before.state.pending("creating"):
            self.cloud.remove(self.audit.leftovers(before))
            _succeed(self.stack.run("state", "pending", "clear", "--all", "--yes"))
        _succeed(self.stack.run("destroy", "--yes", "--skip-preview"))
        now = self._look("destroyed")
        self.result.harms += self.audit.harms(before, now, [], finished=True)
        self._agree("after the last destroy", now, [])


def _has_only_replaced_subnets(state: State) -> bool:
    is_pending = any(resource["type"].endswith(":Subnet") for resource in state.pending("creating"))
    return not is_pending and any(r["type"].endswith(":Subnet") and r.get("delete") for r in state.resources)


def _succeed(run: Run) -> None:
    if run.code != 0:
        raise UnhealedError(f"{run.log.name} ended with exit {run.code}:\n{run.output[-1500:]}")


def _expect(when: str, faults: list[str]) -> None:
    if faults:
        raise UnhealedError(*(f"{when}: {fault}" for fault in faults))


def _substance(state: State) -> list[Any]:
    """A state less what two recoveries of one journal may differ in: order, and how a secret was encrypted."""
    return [
        sorted(re.sub(r'"ciphertext": "[^"]*"', "", json.dumps(item, sort_keys=True)) for item in items)
        for items in (state.resources, state.pending())
    ]
