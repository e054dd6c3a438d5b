"""What Terraform's AWS provider, under Pulumi's bridge, does that healing has to allow for."""

import pulumi
from harness import aws_types as aws
from harness.audit import Audit
from harness.processes import survivors, wait_until
from harness.program import Ref, Resource
from harness.proxy import Ambush, Reply
from harness.stack import LOCK_TIMEOUT, STOPPED

CLOUDS = ["aws"]


def after(cloud, action):
    return Ambush(lambda request: cloud.describe(request) == action)


def assert_heals(stack, audit, program):
    killed = audit.look(stack.state())
    assert killed.state.pending("creating")

    stack.job(program).succeeded()

    now = audit.look(stack.state())
    assert audit.harms(killed, now, program, finished=True) == []
    assert audit.differences(now, program) == []
    assert now.state.pending() == []


def test_a_half_made_resource_is_finished(cloud, stack, audit):
    program = [Resource(aws.LOG_GROUP, "logs", {"retentionInDays": 7})]
    stack.kill(program, after(cloud, "CreateLogGroup"), with_plugins=True)
    (half_made,) = audit.ours(cloud.inventory())
    assert half_made.fields["retentionInDays"] is None

    assert_heals(stack, audit, program)

    assert stack.state().named("logs")["id"] == half_made.id


def test_a_stacks_first_user_is_shown_absent(cloud, stack, audit):
    program = [Resource(aws.USER, "robot", {})]
    stack.kill(program, Ambush(lambda request: cloud.describe(request) == "CreateUser", lands=False))

    assert_heals(stack, audit, program)


def test_a_destroy_waits_for_a_lookup_that_is_slow_to_find_nothing(cloud, stack):
    policy = aws.policy_text(
        {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}
    )
    stack.kill(
        [Resource(aws.POLICY, "readers", {"policy": policy})],
        Ambush(lambda request: cloud.describe(request) == "CreatePolicy", lands=False),
    )

    stack.job(None).succeeded()

    assert stack.state().pending() == []


def test_a_dependent_gets_an_access_keys_secret_or_the_job_stops(cloud, stack, audit):
    program = [
        Resource(aws.USER, "robot", {}),
        Resource(aws.ACCESS_KEY, "robot-key", {"user": Ref("robot", "name")}),
        Resource(aws.PARAMETER, "credentials", {"type": "SecureString", "value": Ref("robot-key", "secret")}),
    ]
    stack.kill(program, after(cloud, "CreateAccessKey"))
    killed = audit.look(stack.state())

    job = stack.job(program)

    now = audit.look(stack.state())
    assert job.code in (0, STOPPED), job.output
    assert audit.harms(killed, now, program, finished=job.code == 0) == []
    assert ("credentials" in now.held()) == (job.code == 0)


def test_a_read_that_is_refused_does_not_show_absence(cloud, stack, audit):
    known = Resource(aws.USER, "known", {})
    program = [known, Resource(aws.USER, "robot", {})]
    stack.deploy([known])
    stack.kill(program, after(cloud, "CreateUser"))
    made = audit.ours(cloud.inventory())
    denial = b"<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not allowed</Message></Error></ErrorResponse>"

    def refuse(request, forward):
        is_about_robot = b"UserName=robot-" in request.body or cloud.describe(request) == "ListUsers"
        return Reply(403, [], denial) if is_about_robot and not cloud.is_write(request) else forward()

    with cloud.proxy.ruled_by(refuse):
        job = stack.job(program)

    assert job.code != 0, job.output
    assert audit.ours(cloud.inventory()) == made
    assert_heals(stack, audit, program)


def test_a_rule_on_another_bus_is_found(cloud, stack, audit):
    pattern = {"eventPattern": '{"source":["shop"]}'}
    deployed = [Resource(aws.BUS, "bus", {}), Resource(aws.RULE, "usual", pattern)]
    program = [*deployed, Resource(aws.RULE, "ordered", {**pattern, "eventBusName": Ref("bus", "name")})]
    stack.deploy(deployed)
    stack.kill(program, after(cloud, "PutRule"))

    assert_heals(stack, audit, program)


def test_a_found_secret_has_its_arn_for_an_id(cloud, stack, audit):
    program = [
        Resource(aws.SECRET, "password", {"recoveryWindowInDays": 0}),
        Resource(aws.PARAMETER, "pointer", {"type": "String", "value": Ref("password", "id")}),
    ]
    stack.kill(program, after(cloud, "CreateSecret"))

    assert_heals(stack, audit, program)

    assert stack.state().named("password")["id"].startswith("arn:aws:secretsmanager:")


def test_the_plugin_and_its_child_end_with_a_killed_cli(cloud, stack):
    killed = stack.kill([Resource(aws.LOG_GROUP, "logs", {"retentionInDays": 7})], after(cloud, "CreateLogGroup"))

    wait_until(lambda: not survivors(killed.mark), f"the end of {survivors(killed.mark)}", seconds=20)


def test_a_gateway_is_found_among_others_by_its_vpc(cloud, stack, audit):
    program = [
        Resource(aws.VPC, "network", {"cidrBlock": "10.0.0.0/16", "tags": {"Name": "network"}}),
        Resource(aws.GATEWAY, "gateway", {"vpcId": Ref("network", "id"), "tags": {"Name": "gateway"}}),
    ]
    tags = [{"ResourceType": "internet-gateway", "Tags": [{"Key": "Name", "Value": "gateway"}]}]
    cloud.client("ec2").create_internet_gateway(TagSpecifications=tags)
    beside_a_stranger = Audit(cloud)
    stack.kill(program, after(cloud, "AttachInternetGateway"))

    assert_heals(stack, beside_a_stranger, program)


def test_a_create_is_resumed_under_an_alias(cloud, stack, audit):
    stack.kill([Resource(aws.LOG_GROUP, "logs", {"retentionInDays": 7})], after(cloud, "CreateLogGroup"))
    renamed = Resource(aws.LOG_GROUP, "events", {"retentionInDays": 7}, {"aliases": [pulumi.Alias(name="logs")]})

    assert_heals(stack, audit, [renamed])

    assert stack.state().named("events")["id"].startswith("logs-")


def test_a_strangers_resource_gives_the_same_evidence_as_ones_own(cloud, stack, audit):
    """This is why a match stops the job: no call to the provider tells these two apart."""
    program = [Resource(aws.LOG_GROUP, "audit", {"name": "audit"})]
    findings = []
    for is_ours in (True, False):
        if not is_ours:
            cloud.client("logs").create_log_group(logGroupName="audit")
        stack.kill(program, Ambush(lambda request: cloud.describe(request) == "CreateLogGroup", 1, is_ours))
        assert stack.job(program).code == STOPPED
        findings.append(
            stack.run("state", "pending", "resolve", "--dry-run").output.partition("\n")[2].rpartition("[")[0]
        )
        stack.run("state", "pending", "clear", "--all", "--yes").succeeded()
        cloud.remove(audit.ours(cloud.inventory()))

    assert "audit is there and matches" in findings[0]
    assert findings[0] == findings[1]


def test_a_first_create_is_not_repeated_with_another_accounts_key(cloud, stack, audit):
    def key(account_and_serial):
        return {"AWS_ACCESS_KEY_ID": f"ASIA{account_and_serial}"}

    program = [Resource(aws.LOG_GROUP, "logs", {})]
    stack.env |= key("QAAAAAAAQAAAAAAA")
    stack.kill(program, Ambush(cloud.is_write, lands=False))

    job = stack.job(program, LOCK_TIMEOUT | key("QAAAAAABAAAAAAAA"))
    assert job.code == STOPPED
    assert "had account 000000000001, and this one has account 000000000002," in job.output
    assert audit.ours(cloud.inventory()) == []

    stack.env |= key("QAAAAAAAQBBBBBBB")
    assert_heals(stack, audit, program)
