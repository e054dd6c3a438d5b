"""The audit can fail: each harm is done on purpose, behind the CLI's back."""

from harness.audit import DELETED, DUPLICATE, FORGOTTEN, STRANGER, WRONG_VALUE, Audit
from harness.kubernetes import CONFIG_MAP, path_of
from harness.program import Ref, Resource

CLOUDS = ["kubernetes"]


def test_the_audit_finds_each_harm(cloud, stack, audit):
    def config_map(name, data, **inputs):
        return Resource(CONFIG_MAP, name, {"apiVersion": "v1", "kind": "ConfigMap", "data": data, **inputs})

    def make(name, data):
        cloud.call("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": name}, "data": data})

    def kinds(auditor, before):
        return [kind for kind, _ in auditor.harms(before, auditor.look(before.state), program, finished=True)]

    program = [
        config_map("source", {"a": "b"}),
        config_map("spare", {"a": "b"}),
        config_map("user", {"a": "b"}, **{"metadata.annotations": {"source": Ref("source", "metadata.uid")}}),
    ]
    stack.deploy(program)
    before = audit.look(stack.state())
    held = before.held()
    assert kinds(audit, before) == []
    assert kinds(Audit(cloud), before) == [STRANGER] * 3

    make("source-1234567", {"a": "b"})
    make("source-7654321", {"a": "other"})
    cloud.remove([held["spare"]])
    cloud.call("PATCH", path_of(held["user"]), {"metadata": {"annotations": {"source": ""}}})

    assert kinds(audit, before) == [DUPLICATE, FORGOTTEN, DELETED, WRONG_VALUE]
