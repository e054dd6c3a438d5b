"""moto, with Terraform's AWS provider under Pulumi's bridge."""

import collections
import contextlib
import dataclasses
import functools
import http.client
import re
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from harness.aws_types import TYPES
from harness.cloud import Inventory, Live
from harness.processes import TOOLS, free_port, server, wait_until
from harness.program import Provider
from harness.proxy import Proxy, Reply, Request

REGION = "us-east-1"
RELAY = TOOLS / "pulumi-providers/terraform-provider-aws"
# The bridge takes a name for both the resource and the data source. These data sources have names of their own.
LOOKUPS = ["aws_iam_access_keys", "aws_subnets", "aws_security_groups", "aws_route_tables", "aws_vpcs"]
INCLUDES = [kind.terraform for kind in TYPES.values()] + LOOKUPS
IN_USE = re.compile(rb"DependencyViolation|DeleteConflict")


@contextlib.contextmanager
def start(folder: Path) -> Iterator["Aws"]:
    folder.mkdir(parents=True, exist_ok=True)
    port = free_port()
    moto = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with server(moto, folder / "moto.log", {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "moto")
        with contextlib.ExitStack() as scope:
            account = Aws(port, folder, scope)
            scope.enter_context(account.proxy.serving())
            yield account


def _is_listening(address: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address) == 0


class Aws:
    name = "aws"
    tags = "tags"

    def __init__(self, port: int, folder: Path, scope: contextlib.ExitStack) -> None:
        self._log, self._scope, self._socket = folder / "terraform.log", scope, ""
        self._key_secrets: dict[str, str] = {}
        self._refusals: collections.Counter[bytes] = collections.Counter()
        self.proxy = Proxy(lambda: http.client.HTTPConnection("127.0.0.1", port), on_reply=self._on_reply)
        self.client = functools.cache(
            functools.partial(
                boto3.Session("test", "test", region_name=REGION).client,
                endpoint_url=f"http://127.0.0.1:{port}",
                config=Config(proxies={}),
            )
        )
        (terraform,) = TOOLS.glob("terraform-aws/plugins/*/hashicorp/aws/*/*/terraform-provider-aws*")
        self.env = {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_ENDPOINT_URL": self.proxy.url,
            "TERRAFORM_PROGRAM": str(terraform),
            # Otherwise it traces every call, and each of its types, for nobody.
            **dict.fromkeys(("TF_LOG_SDK", "TF_LOG_PROVIDER_AWS"), "off"),
        }
        skips = ("skipCredentialsValidation", "skipRegionValidation", "skipRequestingAccountId")
        self.provider = Provider(
            "aws",
            "0.0.0",
            {"region": REGION, "s3UsePathStyle": True, "skipMetadataApiCheck": "true", "maxRetries": 2}
            | dict.fromkeys(skips, True),
            {"local": {"path": str(RELAY)}, "includes": INCLUDES},
        )

    @property
    def warm_env(self) -> dict[str, str]:
        """Lends a run the shared provider. That can crash when a kill cancels its calls, and is then started again."""
        if not (self._socket and _is_listening(self._socket)):
            sockets = self._scope.enter_context(tempfile.TemporaryDirectory())  # A socket's path must be short.
            terraform = [self.env["TERRAFORM_PROGRAM"], "-debug"]
            self._scope.enter_context(server(terraform, self._log, {**self.env, "TMPDIR": sockets}))
            wait_until(lambda: "TF_REATTACH_PROVIDERS=" in self._log.read_text(), "Terraform's provider")
            (self._socket,) = map(str, Path(sockets).glob("plugin*"))
        return {"TERRAFORM_SOCKET": self._socket, "TERRAFORM_TYPES": " ".join(INCLUDES)}

    def _on_reply(self, request: Request, reply: Reply) -> Reply:
        # No later request tells a key's secret, so the audit has to overhear it.
        if b"Action=CreateAccessKey" in request.body and reply.status == 200:
            key, secret = (
                re.findall(f"<{tag}>(.*?)<", reply.body.decode())[0] for tag in ("AccessKeyId", "SecretAccessKey")
            )
            self._key_secrets[key] = secret
        # The provider would retry the delete of something in use for up to 20 minutes, and then fail just the same.
        if reply.status >= 400 and IN_USE.search(reply.body):
            self._refusals[request.body] += 1
            if self._refusals[request.body] % 4 == 0:
                return dataclasses.replace(reply, body=IN_USE.sub(b"StillInUse", reply.body))
        return reply

    def inventory(self) -> Inventory:
        found = {}
        for type_, kind in TYPES.items():
            for id_, name, fields in kind.list(self.client(kind.service)):
                known: dict[str, Any] = {"secret": self._key_secrets[id_]} if id_ in self._key_secrets else {}
                found[type_, id_] = Live(type_, id_, name, {"id": id_, **fields, **known})
        return found

    def remove(self, things: list[Live]) -> None:
        for type_, kind in reversed(TYPES.items()):
            for thing in things:
                if thing.type == type_ and kind.remove:
                    kind.remove(self.client(kind.service), thing.fields)

    def retag(self, thing: Live, key: str, value: str) -> None:
        kind = TYPES[thing.type]
        assert kind.retag
        kind.retag(self.client(kind.service), thing.fields, [{"Key": key, "Value": value}])

    def is_write(self, request: Request) -> bool:
        return not self.describe(request).startswith(("Get", "List", "Describe", "GET ", "HEAD "))

    def describe(self, request: Request) -> str:
        if target := request.headers.get("x-amz-target"):
            return target.rpartition(".")[2]
        if action := re.search(rb"(?:^|&)Action=(\w+)", request.body):
            return action[1].decode()
        return f"{request.method} {request.path}"

    def replacing_inputs(self, type_: str) -> tuple[str, ...]:
        return TYPES[type_].replacing

    def writes_to_create(self, type_: str) -> int:
        return TYPES[type_].writes

    def can_delete(self, type_: str) -> bool:
        return TYPES[type_].remove is not None
