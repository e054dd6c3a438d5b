"""What an interrupted run made, and the program then went on without."""

import re
import shlex

from harness import aws_types, kubernetes
from harness.program import Resource
from harness.proxy import Ambush

THINGS = {
    "aws": (aws_types.TOPIC, {}),
    "kubernetes": (kubernetes.CONFIG_MAP, {"apiVersion": "v1", "kind": "ConfigMap", "metadata.namespace": "default"}),
}


def test_the_printed_command_deletes_a_leftover_and_nothing_else(cloud, stack, audit):
    kept, dropped = (Resource(THINGS[cloud.name][0], name, THINGS[cloud.name][1]) for name in ("kept", "dropped"))
    stack.deploy([kept])
    wanted = audit.ours(cloud.inventory())
    stack.kill([kept, dropped], Ambush(cloud.is_write))
    output = stack.job([kept]).succeeded().output
    assert len(audit.ours(cloud.inventory())) == 2

    (command,) = set(re.findall(r"^ +pulumi (state pending delete .*)$", output, re.MULTILINE))
    stack.run(*shlex.split(command), env={"PULUMI_SKIP_CONFIRMATIONS": "true"}).succeeded()

    assert audit.ours(cloud.inventory()) == wanted
    assert stack.state().pending() == []
