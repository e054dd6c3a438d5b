"""Programs as data, so that the audit can tell what one wants without asking the CLI."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Ref:
    """An output of an earlier resource, by its dotted path."""

    resource: str
    path: str


@dataclass(frozen=True)
class Resource:
    type: str
    name: str
    # By dotted path: "metadata.labels" is the labels within metadata.
    inputs: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def has_fixed_name(self) -> bool:
        return any(path in self.inputs for path in ("name", "bucket", "metadata.name"))


Program = list[Resource]


@dataclass(frozen=True)
class Provider:
    package: str
    version: str
    config: dict[str, Any]
    # For a package that the Terraform bridge makes.
    bridge_parameter: dict[str, Any] | None = None


def refs(value: Any) -> Iterator[Ref]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from refs(item)


def resolve(value: Any, value_of: Callable[[Ref], Any]) -> Any:
    if isinstance(value, Ref):
        return value_of(value)
    if isinstance(value, dict):
        return {key: resolve(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item, value_of) for item in value]
    return value


def at(value: Any, path: str) -> Any:
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def nested(inputs: dict[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for path, value in inputs.items():
        *parents, last = path.split(".")
        holder = result
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return result


def without(program: Program, names: set[str]) -> Program:
    """The program less these resources and all that depend on them."""
    gone = set(names)
    for resource in program:
        if any(ref.resource in gone for ref in refs(resource.inputs)):
            gone.add(resource.name)
    return [resource for resource in program if resource.name not in gone]
