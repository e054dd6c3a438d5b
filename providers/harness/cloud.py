"""What the trials and the audit need of a cloud."""

from dataclasses import dataclass
from typing import Any, Protocol

from harness.program import Provider
from harness.proxy import Proxy, Request


@dataclass(frozen=True)
class Live:
    """Something that exists, as the cloud's own API tells it."""

    type: str
    id: str
    # The name in a program of the resource that it was made for.
    made_for: str
    # By the paths of the provider's inputs and outputs.
    fields: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.type} {self.id}"


# By type and id.
Inventory = dict[tuple[str, str], Live]


class Cloud(Protocol):
    name: str
    proxy: Proxy
    provider: Provider
    env: dict[str, str]
    # More of it, with which a run borrows what is slow to start.
    warm_env: dict[str, str]
    # The input that holds a resource's tags or labels.
    tags: str

    def inventory(self) -> Inventory: ...

    def remove(self, things: list[Live]) -> None: ...

    def retag(self, thing: Live, key: str, value: str) -> None: ...

    def is_write(self, request: Request) -> bool: ...

    def describe(self, request: Request) -> str: ...

    def replacing_inputs(self, type_: str) -> tuple[str, ...]:
        """The inputs, other than its name, that cannot change without a replacement."""

    def writes_to_create(self, type_: str) -> int:
        """The fewest requests that a create writes with."""

    def can_delete(self, type_: str) -> bool:
        """Whether the provider's delete removes anything."""
