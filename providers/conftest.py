import contextlib
import re
from pathlib import Path

import pytest
from harness import aws, kubernetes, report
from harness.audit import Audit
from harness.processes import ROOT
from harness.stack import Stack

CLOUDS = {"kubernetes": kubernetes, "aws": aws}


def pytest_addoption(parser):
    parser.addoption("--provider", choices=list(CLOUDS), help="test only this provider")
    parser.addoption("--count", type=int, default=5, help="kills for each provider")
    parser.addoption("--seed", type=int, default=1)
    parser.addoption("--trial", type=int, action="append", help="run only the kill with this number; may be repeated")
    parser.addoption("--plain-retry", action="store_true", help="kill creates with no fixed name, and only run again")
    parser.addoption("--warm", action="store_true", help="let killed runs and jobs borrow Terraform's provider too")
    parser.addoption("--logs", type=Path, default=ROOT / "build/provider-logs", help="where each test's stack is kept")


def pytest_generate_tests(metafunc):
    option = metafunc.config.option
    if "cloud" in metafunc.fixturenames:
        metafunc.parametrize("cloud", getattr(metafunc.module, "CLOUDS", CLOUDS), indirect=True)
    if "number" in metafunc.fixturenames:
        metafunc.parametrize("number", option.trial or range(option.count))


def pytest_collection_modifyitems(config, items):
    def is_chosen(item):
        params = getattr(item, "callspec", None) and item.callspec.params
        return not params or config.option.provider in (None, params.get("cloud", config.option.provider))

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)


def pytest_terminal_summary(terminalreporter):
    runs = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    trials = [value for run in runs if run.when == "call" for name, value in run.user_properties if name == "trial"]
    if trials:
        terminalreporter.section(f"{len(trials)} kills, seed {terminalreporter.config.option.seed}")
        for line in report.lines(trials):
            terminalreporter.line(line)


@pytest.fixture(scope="session")
def running_clouds(tmp_path_factory):
    """Starts each cloud when it is first asked for."""
    started = {}
    with contextlib.ExitStack() as scope:

        def cloud(name):
            if name not in started:
                started[name] = scope.enter_context(CLOUDS[name].start(tmp_path_factory.mktemp(name)))
            return started[name]

        yield cloud


@pytest.fixture
def cloud(request, running_clouds):
    return running_clouds(request.param)


@pytest.fixture
def audit(cloud):
    audit = Audit(cloud)
    yield audit
    cloud.remove(audit.ours(cloud.inventory()))


@pytest.fixture
def stack(request, cloud, audit):
    folder = request.config.option.logs.resolve() / re.sub(r"\W+", "-", request.node.name).strip("-")
    with contextlib.closing(Stack(cloud, folder, always_warm=request.config.option.warm)) as stack:
        yield stack
