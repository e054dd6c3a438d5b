"""What a test reads from a stack's checkpoint."""

from dataclasses import dataclass
from typing import Any


def name_of(resource: dict[str, Any]) -> str:
    return str(resource["urn"].rpartition("::")[2])


@dataclass(frozen=True)
class State:
    deployment: dict[str, Any]

    @property
    def resources(self) -> list[dict[str, Any]]:
        """Those that stand for something in the cloud, the ones marked for deletion included."""
        return [r for r in self.deployment.get("resources") or [] if not r["type"].startswith("pulumi:")]

    def named(self, name: str) -> dict[str, Any]:
        (resource,) = (r for r in self.resources if name_of(r) == name and not r.get("delete"))
        return resource

    def pending(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The resources of the pending operations, or of those that are "creating", "updating" or "deleting"."""
        return [
            operation["resource"]
            for operation in self.deployment.get("pending_operations") or []
            if kind in (None, operation["type"]) and not operation["resource"]["type"].startswith("pulumi:")
        ]
