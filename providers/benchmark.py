"""Times three CLIs in turn on the real Kubernetes provider, with their state on MinIO."""

import argparse
import collections
import contextlib
import http.client
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import kubernetes
from harness.processes import ROOT, TOOLS, free_port, server, wait_until
from harness.program import Program, Resource
from harness.proxy import Forward, Proxy, Reply, Request
from harness.stack import PARALLEL, Stack, cli_under_test

RESOURCES, LATENCY_SECONDS, TARGET = 110, 0.03, 1.05
KEY = "loopback-only"
UPSTREAM = ROOT / "build/stock/pulumi"
CONTENDERS: dict[str, tuple[Path, dict[str, str]]] = {
    "upstream": (UPSTREAM, {}),
    "skipping": (UPSTREAM, {"PULUMI_SKIP_CHECKPOINTS": "true"}),
    "ours": (cli_under_test(), {}),
}


def program(edition: str) -> Program:
    inputs = {"apiVersion": "v1", "kind": "ConfigMap", "metadata.namespace": "default", "data": {"text": "x" * 500}}
    labelled = inputs | {"metadata.labels": {"edition": edition}}
    return [Resource(kubernetes.CONFIG_MAP, f"map-{number}", labelled) for number in range(RESOURCES)]


def delayed(_: Request, forward: Forward) -> Reply:
    time.sleep(LATENCY_SECONDS)
    return forward()


@contextlib.contextmanager
def bucket(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the variables that put a stack there."""
    port = free_port()
    (folder / "data/state").mkdir(parents=True)
    minio = [TOOLS / "minio/bin/minio", "server", "data", "--quiet", "--address", f"127.0.0.1:{port}"]
    settings = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    proxy = Proxy(lambda: http.client.HTTPConnection("127.0.0.1", port))

    def is_ready() -> bool:
        with contextlib.closing(proxy.connect()) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200

    with (
        server(minio, folder / "minio.log", settings | {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": KEY}),
        proxy.serving(),
        proxy.ruled_by(delayed),
    ):
        wait_until(is_ready, "MinIO")
        yield {
            "PULUMI_BACKEND_URL": f"s3://state?endpoint={proxy.url}&use_path_style=true&region=us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": KEY,
        }


def live_a_life(cluster: kubernetes.Kubernetes, stack: Stack) -> Iterator[tuple[str, float]]:
    for step, edition in (("create", "first"), ("update", "second"), ("destroy", None)):
        run = stack.deploy(program(edition)) if edition else stack.run("destroy", "--yes", "--skip-preview").succeeded()
        found = [thing.fields["metadata.labels"].get("edition") for thing in cluster.inventory().values()]
        assert list(filter(None, found)) == ([edition] * RESOURCES if edition else []), f"see {run.log}"
        yield step, run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="runs to take the medians of")
    parser.add_argument("--parallel", type=int, default=PARALLEL, help="steps at once")
    parser.add_argument("--without-upstream", action="store_true", help="leave out the slow one")
    options = parser.parse_args()
    contenders = {name: cli for name, cli in CONTENDERS.items() if name != "upstream" or not options.without_upstream}
    times: dict[str, dict[str, list[float]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    with (
        tempfile.TemporaryDirectory() as scratch,
        kubernetes.start(Path(scratch, "cluster")) as cluster,
        bucket(Path(scratch, "minio")) as backend,
    ):
        for run in range(options.runs):
            for name, (cli, env) in contenders.items():
                stack = Stack(cluster, Path(scratch, name), f"{name}-{run}", cli=cli, env=backend | env)
                stack.parallel = options.parallel
                with contextlib.closing(stack):
                    for step, seconds in live_a_life(cluster, stack):
                        times[step][name].append(seconds)
    for step, by_name in times.items():
        medians = {name: statistics.median(all_runs) for name, all_runs in by_name.items()}
        ratio = medians["ours"] / medians["skipping"]
        figures = "  ".join(f"{name} {seconds:5.2f} s" for name, seconds in medians.items())
        print(f"{step:8}{figures}  {ratio:.2f} of skipping: {'met' if ratio <= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main()
