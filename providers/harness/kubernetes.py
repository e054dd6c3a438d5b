"""A real API server, with Pulumi's Kubernetes provider."""

import contextlib
import http.client
import json
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.cloud import Inventory, Live
from harness.processes import TOOLS, free_port, server, wait_until
from harness.program import Provider, at
from harness.proxy import Proxy, Request

PROGRAMS = TOOLS / "kubernetes/bin"
TOKEN = "test"

NAMESPACE = "kubernetes:core/v1:Namespace"
CONFIG_MAP = "kubernetes:core/v1:ConfigMap"
SECRET = "kubernetes:core/v1:Secret"
SERVICE = "kubernetes:core/v1:Service"
SERVICE_ACCOUNT = "kubernetes:core/v1:ServiceAccount"
COLLECTIONS = {
    CONFIG_MAP: "configmaps",
    SECRET: "secrets",
    SERVICE: "services",
    SERVICE_ACCOUNT: "serviceaccounts",
    NAMESPACE: "namespaces",
}
FIELDS = (
    *(f"metadata.{key}" for key in ("name", "namespace", "uid", "labels", "annotations")),
    *("data", "spec.clusterIP", "spec.ports"),
)


@contextlib.contextmanager
def start(folder: Path) -> Iterator["Kubernetes"]:
    folder.mkdir(parents=True, exist_ok=True)
    etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    (folder / "tokens.csv").write_text(f"{TOKEN},admin,admin,system:masters\n")
    (folder / "accounts.key").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
    store = [
        *(PROGRAMS / "etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
        *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
    ]
    api = [
        *(PROGRAMS / "kube-apiserver", f"--etcd-servers={etcd}", f"--secure-port={port}", "--cert-dir=certs"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--token-auth-file=tokens.csv", "--service-cluster-ip-range=10.96.0.0/16"),
        *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        *("--service-account-issuer=https://127.0.0.1", "--enable-priority-and-fairness=false"),
    ]
    # Without these a deleted namespace never goes, nor an object that is deleted in the foreground.
    controller = [
        *(PROGRAMS / "kube-controller-manager", "--kubeconfig=controller.json"),
        "--controllers=namespace,garbagecollector",
        *("--secure-port=0", "--leader-elect=false", "--kube-api-qps=500"),
    ]
    with contextlib.ExitStack() as scope:
        scope.enter_context(server(store, folder / "etcd.log"))
        scope.enter_context(server(api, folder / "apiserver.log"))
        cluster = Kubernetes(port)
        scope.enter_context(cluster.proxy.serving())
        wait_until(lambda: cluster.call("GET", "/api/v1/namespaces/default/services/kubernetes"), "the API server")
        (folder / "controller.json").write_text(
            _kubeconfig({"server": f"https://127.0.0.1:{port}", "certificate-authority": "certs/apiserver.crt"})
        )
        scope.enter_context(server(controller, folder / "controller.log"))
        yield cluster


def _kubeconfig(cluster: dict[str, str]) -> str:
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
    )


class Kubernetes:
    name = "kubernetes"
    tags = "metadata.labels"

    def __init__(self, port: int) -> None:
        self._port = port
        # The server has just signed its own certificate.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname, self._tls.verify_mode = False, ssl.CERT_NONE
        self.proxy = Proxy(self._connect, {"authorization": f"Bearer {TOKEN}"})
        self.provider = Provider("kubernetes", "4.25.0", {"kubeconfig": _kubeconfig({"server": self.proxy.url})})
        self.env: dict[str, str] = {}
        self.warm_env: dict[str, str] = {}

    def _connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls)

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Asks the API server, past the proxy. None is "not found"."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        with contextlib.closing(self._connect()) as connection:
            headers = {**self.proxy.added_headers, "content-type": kind}
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            reply = response.read()
        if response.status == 404:
            return None
        if response.status >= 300:
            raise ConnectionError(f"{method} {path}: {response.status} {reply!r}")
        return json.loads(reply)

    def inventory(self) -> Inventory:
        wait_until(
            lambda: not any(at(item, "metadata.deletionTimestamp") for item in self._list(NAMESPACE)),
            "deleted namespaces to go",
        )
        things = [_live(type_, item) for type_ in COLLECTIONS for item in self._list(type_)]
        return {(thing.type, thing.id): thing for thing in things}

    def _list(self, type_: str) -> Any:
        return self.call("GET", f"/api/v1/{COLLECTIONS[type_]}")["items"]

    def remove(self, things: list[Live]) -> None:
        for thing in things:
            self.call("DELETE", path_of(thing))

    def retag(self, thing: Live, key: str, value: str) -> None:
        # Under the name of the field's owner, since a refresh rightly leaves out what others own.
        manager = self.call("GET", path_of(thing))["metadata"]["managedFields"][0]["manager"]
        self.call("PATCH", f"{path_of(thing)}?fieldManager={manager}", {"metadata": {"labels": {key: value}}})

    def is_write(self, request: Request) -> bool:
        return request.method != "GET" and "dryRun=" not in request.path

    def describe(self, request: Request) -> str:
        return f"{request.method} {request.path.partition('?')[0]}"

    def replacing_inputs(self, type_: str) -> tuple[str, ...]:
        return ("metadata.namespace", "data")

    def writes_to_create(self, type_: str) -> int:
        return 1

    def can_delete(self, type_: str) -> bool:
        return True


def path_of(thing: Live) -> str:
    namespace, _, name = thing.id.rpartition("/")
    return f"/api/v1{f'/namespaces/{namespace}' if namespace else ''}/{COLLECTIONS[thing.type]}/{name}"


def _live(type_: str, item: dict[str, Any]) -> Live:
    fields = {path: at(item, path) for path in FIELDS}
    name, namespace = fields["metadata.name"], fields["metadata.namespace"]
    fields["metadata.labels"] = labels = fields["metadata.labels"] or {}
    labels.pop("kubernetes.io/metadata.name", None)
    (fields["metadata.annotations"] or {}).pop("pulumi.com/autonamed", None)
    return Live(type_, f"{namespace}/{name}" if namespace else name, re.sub(r"-[^-]*$", "", name), fields)
