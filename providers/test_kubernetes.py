"""What Pulumi's Kubernetes provider does that healing has to allow for."""

import json
import threading

import pytest
from harness.kubernetes import CONFIG_MAP, SERVICE_ACCOUNT, path_of
from harness.processes import survivors, wait_until
from harness.program import Ref, Resource
from harness.proxy import Ambush
from harness.stack import STOPPED

CLOUDS = ["kubernetes"]


def thing(type_, name, **inputs):
    paths = {path.replace("_", "."): value for path, value in inputs.items()}
    return Resource(type_, name, {"apiVersion": "v1", "kind": type_.rpartition(":")[2], **paths})


def test_a_healed_object_takes_a_change_and_loses_a_removed_field(cloud, stack, audit):
    first = [thing(SERVICE_ACCOUNT, "robot", metadata_labels={"tier": "one", "optional": "yes"})]
    stack.kill(first, Ambush(cloud.is_write))
    stack.job(first).succeeded()

    second = [thing(SERVICE_ACCOUNT, "robot", metadata_labels={"tier": "two"})]
    stack.deploy(second)

    (robot,) = audit.ours(cloud.inventory())
    assert robot.fields["metadata.labels"] == {"tier": "two"}


def test_an_object_that_also_answers_to_its_bare_name_is_not_its_own_spare(cloud, stack, audit):
    program = [thing(CONFIG_MAP, "flags", metadata_namespace="default", data={"a": "b"})]
    stack.kill(program, Ambush(cloud.is_write))
    made = audit.ours(cloud.inventory())

    stack.job(program).succeeded()
    stack.job(program).succeeded()

    assert audit.ours(cloud.inventory()) == made
    assert [resource["id"] for resource in stack.state().resources] == [made[0].id]


def test_a_fixed_name_that_a_later_run_has_made_is_not_its_own_spare(cloud, stack, audit):
    program = [thing(CONFIG_MAP, "flags", metadata_name="flags-dev", metadata_namespace="default", data={"a": "b"})]
    stack.kill(program, Ambush(cloud.is_write))
    stack.run("cancel", "--yes").succeeded()
    stack.up(program, env={"PULUMI_DIY_BACKEND_PENDING_CREATES": "continue"}).succeeded()
    made = audit.ours(cloud.inventory())

    stack.job(program).succeeded()

    assert audit.ours(cloud.inventory()) == made
    assert [resource["id"] for resource in stack.state().resources] == ["default/flags-dev"]


def test_the_first_of_its_type_is_made_once_if_its_create_never_landed(cloud, stack, audit):
    program = [thing(CONFIG_MAP, "flags", metadata_namespace="default", data={"a": "b"})]
    stack.kill(program, Ambush(cloud.is_write, lands=False))

    stack.job(program).succeeded()

    assert len(audit.ours(cloud.inventory())) == 1
    assert stack.state().pending() == []


def test_a_dependent_waits_until_a_found_object_is_ready(cloud, stack, audit):
    program = [
        thing(CONFIG_MAP, "gate", metadata_annotations={"pulumi.com/waitFor": "jsonpath={.metadata.labels.ready}=yes"}),
        thing(CONFIG_MAP, "follower", data={"gate": Ref("gate", "metadata.name")}),
    ]
    stack.kill(program, Ambush(cloud.is_write))
    (gate,) = audit.ours(cloud.inventory())
    ready, early = threading.Event(), []

    def open_gate():
        ready.set()
        cloud.call("PATCH", path_of(gate), {"metadata": {"labels": {"ready": "yes"}}})

    # The gate opens a while after the job's first real write, which a job that does not wait spends on the follower.
    opener = threading.Timer(5, open_gate)
    first_write = threading.Lock()

    def watch(request, forward):
        if cloud.is_write(request):
            if "follower" in request.path and not ready.is_set():
                early.append(cloud.describe(request))
            if first_write.acquire(blocking=False):
                opener.start()
        return forward()

    # A job may also wait with no write at all.
    backstop = threading.Timer(60, open_gate)
    backstop.start()
    try:
        with cloud.proxy.ruled_by(watch):
            job = stack.job(program)
    finally:
        opener.cancel()
        backstop.cancel()

    job.succeeded()
    assert early == []
    assert audit.differences(audit.look(stack.state()), program) == []


@pytest.fixture
def chart(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: greeter\nversion: 1.0.0\n")
    greeting = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{ .Release.Name }}"}}
    (tmp_path / "templates/greeting.yaml").write_text(json.dumps(greeting))
    return tmp_path


def test_a_killed_helm_install_stops_the_job_with_advice(cloud, stack, audit, chart):
    program = [Resource("kubernetes:helm.sh/v3:Release", "greeter", {"chart": str(chart), "namespace": "default"})]
    # Helm has by then stored the release as pending-install. Its provider is ended too, as when a runner is lost.
    ambush = Ambush(lambda request: cloud.is_write(request) and "/configmaps" in request.path)
    stack.kill(program, ambush, with_plugins=True)
    labels = [found.fields["metadata.labels"] for found in audit.ours(cloud.inventory())]
    (release,) = (label for label in labels if label.get("owner") == "helm")
    assert release["status"] == "pending-install"
    before = cloud.inventory()

    job = stack.job(program)

    assert job.code == STOPPED, job.output
    assert any("helm " in line and release["name"] in line for line in job.output.splitlines()), job.output
    assert cloud.inventory() == before


def test_the_plugin_ends_with_a_killed_cli(cloud, stack):
    waiting = {"pulumi.com/waitFor": "jsonpath={.metadata.labels.ready}=yes"}
    killed = stack.kill([thing(CONFIG_MAP, "gate", metadata_annotations=waiting)], Ambush(cloud.is_write))

    wait_until(lambda: not survivors(killed.mark), f"the end of {survivors(killed.mark)}", seconds=20)
