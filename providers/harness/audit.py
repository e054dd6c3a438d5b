"""Holds a state and a program against what the cloud's own API says."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.cloud import Cloud, Inventory, Live
from harness.program import Program, Ref, Resource, at, refs, resolve
from harness.state import State, name_of

DUPLICATE = "duplicate"
STRANGER = "stranger adopted, changed or deleted"
DELETED = "wanted resource deleted"
WRONG_VALUE = "dependent given a wrong value"
FORGOTTEN = "leftover with no record"
HARMS = (DUPLICATE, STRANGER, DELETED, WRONG_VALUE, FORGOTTEN)

# Its kind, and the particulars.
Harm = tuple[str, str]


@dataclass(frozen=True)
class Moment:
    state: State
    inventory: Inventory

    def held(self) -> dict[str, Live]:
        """What exists for the state's resources, by name. Those marked for deletion are left out."""
        return {
            name_of(resource): self.inventory[_key(resource)]
            for resource in self.state.resources
            if not resource.get("delete") and _key(resource) in self.inventory
        }


class Audit:
    """All that exists when it begins is a stranger's."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.strangers = cloud.inventory()
        self._ever_seen: list[Live] = []

    def look(self, state: State) -> Moment:
        moment = Moment(state, self.cloud.inventory())
        self._ever_seen += [thing for thing in self.ours(moment.inventory) if thing not in self._ever_seen]
        return moment

    def ours(self, inventory: Inventory) -> list[Live]:
        return [thing for key, thing in inventory.items() if key not in self.strangers]

    def leftovers(self, now: Moment) -> list[Live]:
        in_state = {_key(resource) for resource in now.state.resources}
        return [
            thing
            for thing in self.ours(now.inventory)
            if (thing.type, thing.id) not in in_state and self.cloud.can_delete(thing.type)
        ]

    def harms(self, before: Moment, now: Moment, program: Program, finished: bool) -> list[Harm]:
        """What a run of the program did that no run may do, whether it finished or stopped."""
        return [
            *self._to_strangers(now),
            *self._among_leftovers(now),
            *self._deletions(before, now, program),
            *self._wrong_values(now, program, finished),
        ]

    def differences(self, now: Moment, program: Program) -> list[str]:
        """How the program, the state and the cloud differ, after a run that says it has finished."""
        found = [
            f"the state has {resource['type']} {resource.get('id')}, and the cloud does not"
            for resource in now.state.resources
            if _key(resource) not in now.inventory
        ]
        names, wanted = sorted(map(name_of, now.state.resources)), sorted(resource.name for resource in program)
        if names != wanted:
            found.append(f"the state has {names}, and the program {wanted}")
        found += [
            f"an update or a delete of {name_of(resource)} is still pending"
            for resource in now.state.pending("updating") + now.state.pending("deleting")
        ]
        held = now.held()
        for resource in program:
            if thing := held.get(resource.name):
                found += [
                    f"{path} of {thing} is {thing.fields[path]!r}, and the program says {value!r}"
                    for path, value in resource.inputs.items()
                    if path in thing.fields and thing.fields[path] != _wanted(value, held)
                ]
                found += self._stale_outputs(now.state.named(resource.name), thing)
        return found

    def _stale_outputs(self, resource: dict[str, Any], thing: Live) -> Iterator[str]:
        for path, value in thing.fields.items():
            stored = at(resource.get("outputs"), path)
            if path == self.cloud.tags:
                stored = {key: tag for key, tag in (stored or {}).items() if key != "kubernetes.io/metadata.name"}
            # A secret is stored encrypted, and a provider reshapes what is nested.
            elif not (isinstance(stored, str | int) and isinstance(value, str | int) and value):
                continue
            if stored != value:
                yield f"{path} of {thing} is {value!r}, and the state says {stored!r}"

    def _to_strangers(self, now: Moment) -> Iterator[Harm]:
        for resource in now.state.resources:
            if _key(resource) in self.strangers:
                yield STRANGER, f"{self.strangers[_key(resource)]} is in the state"
        for key, thing in self.strangers.items():
            if now.inventory.get(key) != thing:
                yield STRANGER, f"{thing} was {'changed' if key in now.inventory else 'deleted'}"

    def _among_leftovers(self, now: Moment) -> Iterator[Harm]:
        records = Counter(map(name_of, now.state.pending("creating")))
        for leftover in self.leftovers(now):
            twins = [t.id for t in self.ours(now.inventory) if t != leftover and self._form(t) == self._form(leftover)]
            records[leftover.made_for] -= 1
            if twins:
                yield DUPLICATE, f"{leftover} is the same as {', '.join(twins)}"
            elif records[leftover.made_for] < 0:
                yield FORGOTTEN, f"{leftover} is neither in the state nor pending"

    def _form(self, thing: Live) -> list[Any]:
        return [thing.type, thing.made_for, *map(thing.fields.get, self.cloud.replacing_inputs(thing.type))]

    def _deletions(self, before: Moment, now: Moment, program: Program) -> Iterator[Harm]:
        tainted = [resource for resource in before.state.resources if resource.get("taint")]
        doomed = {_key(resource) for resource in before.state.pending("deleting") + tainted}
        had, held = before.held(), now.held()
        for resource in program:
            thing = had.get(resource.name)
            if not thing or (thing.type, thing.id) in doomed or not self._fits(thing, resource, held):
                continue
            successor = now.inventory.get((thing.type, thing.id))
            is_gone = not successor or successor.fields.get("metadata.uid") != thing.fields.get("metadata.uid")
            if is_gone and self.cloud.can_delete(thing.type):
                yield DELETED, str(thing)

    def _fits(self, thing: Live, resource: Resource, held: dict[str, Live]) -> bool:
        return all(
            thing.fields[path] == _wanted(resource.inputs[path], held)
            for path in self.cloud.replacing_inputs(thing.type)
            if path in resource.inputs
        )

    def _wrong_values(self, now: Moment, program: Program, finished: bool) -> Iterator[Harm]:
        held = now.held()
        # After a stop, a dependent may rightly still have the value of a resource that is being replaced.
        sources = list(held.values()) if finished else self._ever_seen
        for resource in program:
            thing = held.get(resource.name)
            for path, value in resource.inputs.items():
                if thing and any(refs(value)) and thing.fields[path] not in _possible(value, sources):
                    yield WRONG_VALUE, f"{path} of {thing} is {thing.fields[path]!r}"


def _key(resource: dict[str, Any]) -> tuple[str, str]:
    return resource["type"], resource.get("id", "")


def _wanted(value: Any, held: dict[str, Live]) -> Any:
    def value_of(ref: Ref) -> Any:
        return held[ref.resource].fields[ref.path] if ref.resource in held else ref

    return resolve(value, value_of)


def _possible(value: Any, sources: list[Live]) -> list[Any]:
    names = sorted({ref.resource for ref in refs(value)})
    choices = ([thing for thing in sources if thing.made_for == name] for name in names)
    return [_wanted(value, dict(zip(names, choice, strict=True))) for choice in itertools.product(*choices)]
