"""The program of the campaign, for each cloud, in all its versions."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness import aws_types as aws
from harness import kubernetes
from harness.program import Program, Ref, Resource


@dataclass(frozen=True)
class Version:
    # Fixed names end with it.
    stack: str = "dev"
    # A new revision updates resources in place.
    revision: int = 0
    # A resource's new generation replaces it.
    generations: dict[str, int] = field(default_factory=dict)
    has_optional_tag: bool = True

    def of(self, name: str) -> int:
        return self.generations.get(name, 0)

    def tags(self) -> dict[str, str]:
        return {"team": "shop", "revision": f"r{self.revision}"} | (
            {"optional": "yes"} if self.has_optional_tag else {}
        )


@dataclass(frozen=True)
class Shop:
    program: Callable[[Version], Program]
    replaceable: tuple[str, ...]
    # The resource whose tag is changed behind the program's back, for a refresh to find.
    drifting: str


def _kubernetes(version: Version) -> Program:
    def thing(type_: str, name: str, namespace: Ref | str | None, **inputs: Any) -> Resource:
        paths = {path.replace("_", "."): value for path, value in inputs.items()}
        where = {"metadata.namespace": namespace} if namespace else {}
        common = {"apiVersion": "v1", "kind": type_.rpartition(":")[2], "metadata.labels": version.tags()}
        return Resource(type_, name, common | where | paths)

    def name_of(resource: str) -> Ref:
        return Ref(resource, "metadata.name")

    def password(name: str) -> dict[str, str]:
        return {"password": base64.b64encode(f"{name}-{version.of(name)}".encode()).decode()}

    def service(name: str, namespace: Ref | str) -> Resource:
        ports = [{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080 + version.revision}]
        # After a wait the provider answers from a cache, with any CLI, and on a busy machine that is often stale.
        unawaited = {"pulumi.com/skipAwait": "true"}
        return thing(kubernetes.SERVICE, name, namespace, spec_ports=ports, metadata_annotations=unawaited)

    space, config, account = name_of("space"), kubernetes.CONFIG_MAP, kubernetes.SERVICE_ACCOUNT
    return [
        thing(kubernetes.NAMESPACE, "space", None),
        thing(config, "settings", space, data={"mode": f"m{version.of('settings')}"}),
        # Here the strangers' look-alikes are next door. One leaves its namespace to the provider.
        thing(config, "flags", "default", data={"beta": f"b{version.of('flags')}"}),
        thing(config, "motd", None, data={"text": f"t{version.of('motd')}"}),
        thing(kubernetes.SECRET, "login", space, data=password("login")),
        thing(kubernetes.SECRET, "token", "default", data=password("token")),
        service("web", space),
        service("cache", "default"),
        thing(account, "worker", space, metadata_annotations={"login": name_of("login")}),
        thing(account, "robot", "default", metadata_annotations={"token": Ref("token", "metadata.uid")}),
        thing(config, "addresses", space, data={name: Ref(name, "spec.clusterIP") for name in ("web", "cache")}),
        thing(config, "index", space, data={"settings": name_of("settings"), "flags": Ref("flags", "metadata.uid")}),
        thing(config, "contact", "default", metadata_name=f"contact-{version.stack}", data={"team": "shop"}),
        thing(account, "deployer", space, metadata_name=f"deployer-{version.stack}"),
    ]


def _policy(**statement: Any) -> str:
    return aws.policy_text({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def _aws(version: Version) -> Program:
    def tagged(type_: str, name_: str, **inputs: Any) -> Resource:
        return Resource(type_, name_, {**inputs, "tags": {"Name": name_, **version.tags()}})

    vpc, key = Ref("network", "id"), f"key{version.of('orders')}"
    https = {"protocol": "tcp", "fromPort": 443, "toPort": 443, "cidrBlocks": ["10.0.0.0/8"]}
    reading = _policy(Action="s3:GetObject", Resource="*")
    return [
        tagged(aws.VPC, "network", cidrBlock="10.0.0.0/16", enableDnsHostnames=True),
        tagged(aws.SUBNET, "public", vpcId=vpc, cidrBlock=f"10.0.{version.of('public')}.0/24"),
        tagged(aws.SUBNET, "private", vpcId=vpc, cidrBlock=f"10.0.{10 + version.of('private')}.0/24"),
        tagged(aws.SECURITY_GROUP, "web", vpcId=vpc, description=f"Web {version.of('web')}", ingresses=[https]),
        tagged(aws.GATEWAY, "gateway", vpcId=vpc),
        tagged(
            aws.ROUTE_TABLE, "routes", vpcId=vpc, routes=[{"cidrBlock": "0.0.0.0/0", "gatewayId": Ref("gateway", "id")}]
        ),
        tagged(
            aws.TABLE,
            "orders",
            hashKey=key,
            attributes=[{"name": key, "type": "S"}],
            billingMode="PAY_PER_REQUEST",
            pointInTimeRecovery={"enabled": True},
        ),
        tagged(aws.TOPIC, "alerts", displayName=f"Alerts {version.revision}"),
        tagged(aws.LOG_GROUP, "logs", retentionInDays=7),
        tagged(aws.LOG_GROUP, "audit", name=f"audit-{version.stack}", retentionInDays=30),
        # The bridge generates no bucket's name, and moto drops the tags of a new one.
        Resource(aws.BUCKET, "assets", {"bucket": f"assets-{version.stack}"}),
        tagged(
            aws.ROLE,
            "worker",
            path=f"/g{version.of('worker')}/",
            assumeRolePolicy=_policy(Action="sts:AssumeRole", Principal={"Service": "lambda.amazonaws.com"}),
        ),
        Resource(aws.ROLE_POLICY, "grant", {"role": Ref("worker", "name"), "policy": reading}),
        tagged(aws.POLICY, "readers", path=f"/g{version.of('readers')}/", policy=reading),
        tagged(aws.USER, "robot"),
        Resource(aws.ACCESS_KEY, "robot-key", {"user": Ref("robot", "name")}),
        tagged(aws.PARAMETER, "credentials", type="SecureString", value=Ref("robot-key", "secret")),
        tagged(aws.SECRET, "password", recoveryWindowInDays=0),
        Resource(aws.SECRET_VERSION, "password-value", {"secretId": Ref("password", "id"), "secretString": "sesame"}),
        Resource(aws.BUS, "bus", {}),
        tagged(
            aws.RULE,
            "ordered",
            eventBusName=Ref("bus", "name"),
            eventPattern='{"source":["shop"]}',
            description=Ref("orders", "arn"),
        ),
    ]


SHOPS = {
    "kubernetes": Shop(_kubernetes, ("settings", "flags", "motd", "login", "token"), "cache"),
    "aws": Shop(_aws, ("public", "private", "web", "orders", "worker", "readers"), "network"),
}
