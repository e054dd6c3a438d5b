"""Draws one trial of the campaign from its seed."""

import random
from dataclasses import dataclass, replace

from harness.cloud import Cloud
from harness.program import Program, refs, without
from harness.shops import SHOPS, Shop, Version

PHASES = ("first update", "addition", "replacement", "update", "destroy")
SEQUELS = ("same", "reverted", "changed", "declined", "destroy")


@dataclass(frozen=True)
class Commit:
    shop: Shop
    version: Version
    lacks: frozenset[str] = frozenset()

    @property
    def program(self) -> Program:
        return without(self.shop.program(self.version), set(self.lacks))

    def revised(self, keeping_optional_tag: bool = True) -> "Commit":
        version = replace(self.version, revision=self.version.revision + 1, has_optional_tag=keeping_optional_tag)
        return replace(self, version=version)

    def replacing(self, names: list[str]) -> "Commit":
        generations = self.version.generations | {name: self.version.of(name) + 1 for name in names}
        return replace(self, version=replace(self.version, generations=generations))


@dataclass(frozen=True)
class Scenario:
    phase: str
    sequel: str
    deployed: Commit
    # None stands for a destroy.
    killed: Commit | None
    next: Commit | None
    # The resources whose creates, if the kill leaves them pending, the next job neither asks for nor destroys.
    abandoned: set[str]
    nth_write: int
    write_lands: bool
    # Whether `pulumi cancel` comes first, in place of a lock timeout.
    cancels: bool

    def __str__(self) -> str:
        return (
            f"{self.phase}, killed {'after' if self.write_lands else 'before'} write {self.nth_write}, "
            f"then {'cancel and ' if self.cancels else ''}{self.sequel}"
        )


def draw(cloud: Cloud, seed: int, number: int, plain_retry: bool = False) -> Scenario:
    """Any 25 trials in a row have each pair of a phase and a sequel.

    A plain retry is killed in creates, has no fixed name, and is followed by the same program.
    """
    chance = random.Random(f"{cloud.name}/{seed}/{number}")
    phase, sequel = PHASES[number % 5], SEQUELS[(number + number // 5) % 5]
    shop = SHOPS[cloud.name]
    whole = Commit(shop, Version())
    if plain_retry:
        phase, sequel = PHASES[number % 3], "same"
        whole = replace(whole, lacks=frozenset(resource.name for resource in whole.program if resource.has_fixed_name))
    names = [resource.name for resource in whole.program]
    additions = chance.sample([name for name in names if name != shop.drifting], len(names) // 3)
    deployed, killed = {
        "first update": (replace(whole, lacks=whole.lacks.union(names)), whole),
        "addition": (replace(whole, lacks=whole.lacks.union(additions)), whole),
        "replacement": (whole, whole.replacing(chance.sample(shop.replaceable, chance.randint(2, 4)))),
        "update": (whole, whole.revised()),
        "destroy": (whole, None),
    }[phase]
    same = killed or deployed
    changed = same.revised().replacing([chance.choice(shop.replaceable)])
    following = {"same": same, "reverted": deployed, "changed": changed, "declined": same, "destroy": None}[sequel]
    return Scenario(
        phase,
        sequel,
        deployed,
        killed,
        following,
        abandoned=_made_anew(cloud, following.program, same.program) if following else set(),
        nth_write=chance.randint(1, _fewest_writes(cloud, deployed.program, killed.program if killed else [])),
        write_lands=chance.random() < 2 / 3,
        cancels=chance.random() < 1 / 2,
    )


def _made_anew(cloud: Cloud, old: Program, new: Program) -> set[str]:
    """The resources that going from one program to the other creates or replaces."""
    before = {resource.name: resource.inputs for resource in old}
    names: set[str] = set()
    for resource in new:
        paths = [path for path in cloud.replacing_inputs(resource.type) if path in resource.inputs]
        if resource.name not in before or any(
            resource.inputs[path] != before[resource.name][path]
            or any(ref.resource in names for ref in refs(resource.inputs[path]))
            for path in paths
        ):
            names.add(resource.name)
    return names


def _fewest_writes(cloud: Cloud, old: Program, new: Program) -> int:
    made = _made_anew(cloud, old, new)
    kept = {resource.name for resource in new} - made
    creates = sum(cloud.writes_to_create(resource.type) for resource in new if resource.name in made)
    updates = sum(resource.name in kept and resource not in old for resource in new)
    deletes = sum(resource.name not in kept and cloud.can_delete(resource.type) for resource in old)
    return creates + updates + deletes
