"""Serves a program to the CLI, as the Automation API serves an inline one.

The API's own Stack class runs the CLI three more times for each update, and hides the process that we must kill.
"""

import contextlib
import json
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import grpc
import pulumi
from pulumi.automation._server import LanguageServer
from pulumi.runtime.proto import language_pb2_grpc, resource_pb2

from harness.program import Program, Provider, Ref, at, nested, refs, resolve

BRIDGE_VERSION = "1.0.0"

# Each run has a process of its own, since the SDK does not get over the death of its engine.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])


@contextlib.contextmanager
def serving(provider: Provider, program: Program, log: Path) -> Iterator[str]:
    """Yields the address for the CLI's --client."""
    ours, theirs = _processes.Pipe()
    process = _processes.Process(target=_serve, args=(provider, program, log, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield f"127.0.0.1:{ours.recv()}"
    finally:
        process.kill()
        process.join()


def _serve(provider: Provider, program: Program, log: Path, parent: Connection) -> None:
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ["no_grpc_proxy"] = "127.0.0.1"  # noqa: SIM112
    server = grpc.server(ThreadPoolExecutor(4))
    language_pb2_grpc.add_LanguageRuntimeServicer_to_server(LanguageServer(lambda: _run(provider, program)), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    parent.send(port)
    with contextlib.suppress(EOFError):
        parent.recv()


def _run(provider: Provider, program: Program) -> None:
    package = _register_package(provider) if provider.bridge_parameter else None

    def package_ref() -> Any:
        async def ready() -> str | None:
            return package

        return ready() if package else None

    version = pulumi.ResourceOptions(version=provider.version)
    cloud = pulumi.ProviderResource(provider.package, "cloud", provider.config, version, package_ref=package_ref())
    made: dict[str, pulumi.CustomResource] = {}

    def output(ref: Ref) -> Any:
        first, _, rest = ref.path.partition(".")
        return getattr(made[ref.resource], first).apply(lambda value: at(value, rest))

    used = [ref for resource in program for ref in refs(resource.inputs)]
    for resource in program:
        outputs = {ref.path.partition(".")[0]: None for ref in used if ref.resource == resource.name}
        outputs.pop("id", None)
        made[resource.name] = pulumi.CustomResource(
            resource.type,
            resource.name,
            outputs | nested(resolve(resource.inputs, output)),
            pulumi.ResourceOptions(provider=cloud, version=provider.version, **resource.options),
            package_ref=package_ref(),
        )


def _register_package(provider: Provider) -> str:
    parameterization = resource_pb2.Parameterization(
        name=provider.package, version=provider.version, value=json.dumps(provider.bridge_parameter).encode()
    )
    request = resource_pb2.RegisterPackageRequest(
        name="terraform-provider", version=BRIDGE_VERSION, parameterization=parameterization
    )
    return str(pulumi.runtime.settings.get_monitor().RegisterPackage(request).ref)
