"""How to list and remove each AWS type of the tests through the API itself, with no provider."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

Fields = dict[str, Any]
# Each is an id as the provider spells it, the name in the program, and the fields.
Found = Iterator[tuple[str, str, Fields]]

VPC = "aws:index/vpc:Vpc"
SUBNET = "aws:index/subnet:Subnet"
SECURITY_GROUP = "aws:index/securityGroup:SecurityGroup"
GATEWAY = "aws:index/internetGateway:InternetGateway"
ROUTE_TABLE = "aws:index/routeTable:RouteTable"
TABLE = "aws:index/dynamodbTable:DynamodbTable"
TOPIC = "aws:index/snsTopic:SnsTopic"
LOG_GROUP = "aws:index/cloudwatchLogGroup:CloudwatchLogGroup"
BUCKET = "aws:index/s3Bucket:S3Bucket"
ROLE = "aws:index/iamRole:IamRole"
ROLE_POLICY = "aws:index/iamRolePolicy:IamRolePolicy"
POLICY = "aws:index/iamPolicy:IamPolicy"
USER = "aws:index/iamUser:IamUser"
ACCESS_KEY = "aws:index/iamAccessKey:IamAccessKey"
PARAMETER = "aws:index/ssmParameter:SsmParameter"
SECRET = "aws:index/secretsmanagerSecret:SecretsmanagerSecret"
SECRET_VERSION = "aws:index/secretsmanagerSecretVersion:SecretsmanagerSecretVersion"
BUS = "aws:index/cloudwatchEventBus:CloudwatchEventBus"
RULE = "aws:index/cloudwatchEventRule:CloudwatchEventRule"


def _stem(name: str) -> str:
    """A name less its last part, which is generated, or for a fixed name is the stack's."""
    return re.sub(r"-[^-]*$", "", name)


def _tags(pairs: list[dict[str, str]] | None) -> dict[str, str]:
    return {pair["Key"]: pair["Value"] for pair in pairs or []}


def _named(id_: str, name: str, **fields: Any) -> tuple[str, str, Fields]:
    return id_, _stem(name), {"name": name, **fields}


def _tagged(item: dict[str, Any], id_key: str, **fields: Any) -> Found:
    # The account's defaults, and those of each VPC, have no tags.
    if tags := _tags(item.get("Tags")):
        yield item[id_key], tags["Name"], {"tags": tags, **fields}


def _vpcs(ec2: Any) -> Found:
    for vpc in ec2.describe_vpcs()["Vpcs"]:
        names = ec2.describe_vpc_attribute(VpcId=vpc["VpcId"], Attribute="enableDnsHostnames")["EnableDnsHostnames"]
        yield from _tagged(vpc, "VpcId", cidrBlock=vpc["CidrBlock"], enableDnsHostnames=names["Value"])


def _subnets(ec2: Any) -> Found:
    for subnet in ec2.describe_subnets()["Subnets"]:
        fields = {"vpcId": subnet["VpcId"], "cidrBlock": subnet["CidrBlock"]}
        yield from _tagged(subnet, "SubnetId", **fields)


def _security_groups(ec2: Any) -> Found:
    for group in ec2.describe_security_groups()["SecurityGroups"]:
        ingress = [
            {
                "protocol": rule["IpProtocol"],
                "fromPort": rule["FromPort"],
                "toPort": rule["ToPort"],
                "cidrBlocks": [block["CidrIp"] for block in rule["IpRanges"]],
            }
            for rule in group["IpPermissions"]
        ]
        fields = {"name": group["GroupName"], "vpcId": group.get("VpcId"), "description": group["Description"]}
        yield from _tagged(group, "GroupId", ingresses=ingress, **fields)


def _gateways(ec2: Any) -> Found:
    for gateway in ec2.describe_internet_gateways()["InternetGateways"]:
        yield from _tagged(gateway, "InternetGatewayId", vpcId=next((a["VpcId"] for a in gateway["Attachments"]), None))


def _remove_gateway(ec2: Any, fields: Fields) -> None:
    if fields["vpcId"]:
        ec2.detach_internet_gateway(InternetGatewayId=fields["id"], VpcId=fields["vpcId"])
    ec2.delete_internet_gateway(InternetGatewayId=fields["id"])


def _route_tables(ec2: Any) -> Found:
    for table in ec2.describe_route_tables()["RouteTables"]:
        routes = [
            {"cidrBlock": route["DestinationCidrBlock"], "gatewayId": route.get("GatewayId")}
            for route in table["Routes"]
            if route.get("GatewayId") != "local"
        ]
        yield from _tagged(table, "RouteTableId", vpcId=table["VpcId"], routes=routes)


def _tables(dynamodb: Any) -> Found:
    for name in dynamodb.list_tables()["TableNames"]:
        table = dynamodb.describe_table(TableName=name)["Table"]
        backups = dynamodb.describe_continuous_backups(TableName=name)["ContinuousBackupsDescription"]
        yield _named(
            name,
            name,
            arn=table["TableArn"],
            hashKey=table["KeySchema"][0]["AttributeName"],
            pointInTimeRecovery={
                "enabled": backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED"
            },
            tags=_tags(dynamodb.list_tags_of_resource(ResourceArn=table["TableArn"])["Tags"]),
        )


def _topics(sns: Any) -> Found:
    for arn in (topic["TopicArn"] for topic in sns.list_topics()["Topics"]):
        shown = sns.get_topic_attributes(TopicArn=arn)["Attributes"]["DisplayName"]
        tags = _tags(sns.list_tags_for_resource(ResourceArn=arn)["Tags"])
        yield _named(arn, arn.rpartition(":")[2], arn=arn, displayName=shown, tags=tags)


def _log_groups(logs: Any) -> Found:
    for group in logs.describe_log_groups()["logGroups"]:
        name = group["logGroupName"]
        tags = logs.list_tags_for_resource(resourceArn=group["arn"].removesuffix(":*"))["tags"]
        yield _named(name, name, retentionInDays=group.get("retentionInDays"), tags=tags)


def _buckets(s3: Any) -> Found:
    for name in (bucket["Name"] for bucket in s3.list_buckets()["Buckets"]):
        yield name, _stem(name), {"bucket": name}


def _roles(iam: Any) -> Found:
    for role in iam.list_roles()["Roles"]:
        name = role["RoleName"]
        tags = _tags(iam.list_role_tags(RoleName=name)["Tags"])
        yield _named(name, name, arn=role["Arn"], path=role["Path"], tags=tags)


def _role_policies(iam: Any) -> Found:
    for role in (role["RoleName"] for role in iam.list_roles()["Roles"]):
        for name in iam.list_role_policies(RoleName=role)["PolicyNames"]:
            document = iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
            yield _named(f"{role}:{name}", name, role=role, policy=policy_text(document))


def policy_text(document: dict[str, Any]) -> str:
    """A policy as the provider spells it: its version, and then all in order."""
    in_order = json.loads(json.dumps(document, sort_keys=True))
    return json.dumps({"Version": document["Version"]} | in_order, separators=(",", ":"))


def _policies(iam: Any) -> Found:
    for policy in iam.list_policies(Scope="Local")["Policies"]:
        tags = _tags(iam.list_policy_tags(PolicyArn=policy["Arn"])["Tags"])
        yield _named(policy["Arn"], policy["PolicyName"], path=policy["Path"], tags=tags)


def _users(iam: Any) -> Found:
    for name in (user["UserName"] for user in iam.list_users()["Users"]):
        yield _named(name, name, tags=_tags(iam.list_user_tags(UserName=name)["Tags"]))


def _access_keys(iam: Any) -> Found:
    for user in (user["UserName"] for user in iam.list_users()["Users"]):
        for key in iam.list_access_keys(UserName=user)["AccessKeyMetadata"]:
            yield key["AccessKeyId"], f"{_stem(user)}-key", {"user": user}


def _parameters(ssm: Any) -> Found:
    for page in ssm.get_paginator("describe_parameters").paginate():
        for name in (parameter["Name"] for parameter in page["Parameters"]):
            value = ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"]
            tags = _tags(ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId=name)["TagList"])
            yield _named(name, name, value=value, tags=tags)


def _secrets(secrets: Any) -> Found:
    for secret in secrets.list_secrets()["SecretList"]:
        yield _named(secret["ARN"], secret["Name"], arn=secret["ARN"], tags=_tags(secret.get("Tags")))


def _secret_versions(secrets: Any) -> Found:
    # Only the current one counts, since AWS has no way to delete a version.
    for secret in secrets.list_secrets()["SecretList"]:
        try:
            version = secrets.get_secret_value(SecretId=secret["ARN"])
        except ClientError as error:
            if error.response["Error"]["Code"] != "ResourceNotFoundException":
                raise
            continue
        fields = {"secretId": secret["ARN"], "secretString": version["SecretString"]}
        yield f"{secret['ARN']}|{version['VersionId']}", f"{_stem(secret['Name'])}-value", fields


def _buses(events: Any) -> Found:
    for bus in events.list_event_buses()["EventBuses"]:
        if bus["Name"] != "default":
            yield _named(bus["Name"], bus["Name"])


def _rules(events: Any) -> Found:
    for bus in (bus["Name"] for bus in events.list_event_buses()["EventBuses"]):
        for rule in events.list_rules(EventBusName=bus)["Rules"]:
            id_ = rule["Name"] if bus == "default" else f"{bus}/{rule['Name']}"
            tags = _tags(events.list_tags_for_resource(ResourceARN=rule["Arn"])["Tags"])
            yield _named(id_, rule["Name"], eventBusName=bus, description=rule.get("Description"), tags=tags)


@dataclass(frozen=True)
class Type:
    terraform: str
    service: str
    list: Callable[[Any], Found]
    remove: Callable[[Any, Fields], object] | None
    replacing: tuple[str, ...] = ()
    writes: int = 1
    retag: Callable[[Any, Fields, Any], object] | None = None


def _call(operation: str, constants: Fields | None = None, **parameters: str) -> Callable[[Any, Fields], object]:
    """An API call whose parameters are the fields that are named."""
    return lambda client, fields: getattr(client, operation)(
        **{parameter: fields[name] for parameter, name in parameters.items()}, **(constants or {})
    )


def _retag_ec2(ec2: Any, fields: Fields, tags: Any) -> None:
    ec2.create_tags(Resources=[fields["id"]], Tags=tags)


# Each comes after those that it may depend on.
TYPES = {
    VPC: Type("aws_vpc", "ec2", _vpcs, _call("delete_vpc", VpcId="id"), ("cidrBlock",), 2, _retag_ec2),
    SUBNET: Type("aws_subnet", "ec2", _subnets, _call("delete_subnet", SubnetId="id"), ("vpcId", "cidrBlock")),
    SECURITY_GROUP: Type(
        "aws_security_group",
        "ec2",
        _security_groups,
        _call("delete_security_group", GroupId="id"),
        ("vpcId", "description"),
        2,
    ),
    GATEWAY: Type("aws_internet_gateway", "ec2", _gateways, _remove_gateway, writes=2),
    ROUTE_TABLE: Type(
        "aws_route_table", "ec2", _route_tables, _call("delete_route_table", RouteTableId="id"), ("vpcId",), 2
    ),
    TABLE: Type("aws_dynamodb_table", "dynamodb", _tables, _call("delete_table", TableName="id"), ("hashKey",), 2),
    TOPIC: Type("aws_sns_topic", "sns", _topics, _call("delete_topic", TopicArn="id"), writes=2),
    LOG_GROUP: Type(
        "aws_cloudwatch_log_group", "logs", _log_groups, _call("delete_log_group", logGroupName="id"), writes=2
    ),
    BUCKET: Type("aws_s3_bucket", "s3", _buckets, _call("delete_bucket", Bucket="id"), ("bucket",)),
    ROLE: Type("aws_iam_role", "iam", _roles, _call("delete_role", RoleName="id"), ("path",)),
    ROLE_POLICY: Type(
        "aws_iam_role_policy",
        "iam",
        _role_policies,
        _call("delete_role_policy", RoleName="role", PolicyName="name"),
        ("role",),
    ),
    POLICY: Type("aws_iam_policy", "iam", _policies, _call("delete_policy", PolicyArn="id"), ("path",)),
    USER: Type("aws_iam_user", "iam", _users, _call("delete_user", UserName="id")),
    ACCESS_KEY: Type(
        "aws_iam_access_key",
        "iam",
        _access_keys,
        _call("delete_access_key", UserName="user", AccessKeyId="id"),
        ("user",),
    ),
    PARAMETER: Type("aws_ssm_parameter", "ssm", _parameters, _call("delete_parameter", Name="id")),
    SECRET: Type(
        "aws_secretsmanager_secret",
        "secretsmanager",
        _secrets,
        _call("delete_secret", {"ForceDeleteWithoutRecovery": True}, SecretId="id"),
    ),
    SECRET_VERSION: Type(
        "aws_secretsmanager_secret_version", "secretsmanager", _secret_versions, None, ("secretId", "secretString")
    ),
    BUS: Type("aws_cloudwatch_event_bus", "events", _buses, _call("delete_event_bus", Name="id")),
    RULE: Type(
        "aws_cloudwatch_event_rule",
        "events",
        _rules,
        _call("delete_rule", Name="name", EventBusName="eventBusName"),
        ("eventBusName",),
    ),
}
