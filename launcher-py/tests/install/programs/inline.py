"""The YAML project's twin, as an inline Automation API program. Its argument is the step to take."""

import sys
from pathlib import Path

import pulumi
from pulumi import automation


def program():
    first = pulumi.Stash("first", input="gate")
    second = pulumi.Stash("second", input=first.output.apply(lambda name: Path(name).read_text()))
    pulumi.export("greeting", second.output)


stack = automation.create_or_select_stack("dev", project_name="inline-site", program=program)
match sys.argv[1]:
    case "up":
        print(stack.up().outputs["greeting"].value)
    case "cancel":
        stack.cancel()
    case "destroy":
        stack.destroy()
