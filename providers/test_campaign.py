"""Seeded kills, each followed by a job with nobody at a keyboard."""

import contextlib
import dataclasses
import json

import pytest
from harness.scenario import draw
from harness.shops import SHOPS, Version
from harness.stack import Stack
from harness.trial import HEALED, STOPPED_SAFELY, Trial


@pytest.fixture(scope="session")
def clouds_with_strangers():
    return set()


@pytest.fixture(autouse=True)
def _strangers(cloud, clouds_with_strangers, tmp_path):
    """Another stack of the same program: each look-alike has all the inputs of ours, but for its name."""
    if cloud.name not in clouds_with_strangers:
        with contextlib.closing(Stack(cloud, tmp_path / "prod", "prod")) as prod:
            prod.deploy(SHOPS[cloud.name].program(Version("prod")))
        clouds_with_strangers.add(cloud.name)


def test_kill(request, cloud, number, stack, audit):
    seed, plain_retry = request.config.option.seed, request.config.option.plain_retry
    if number % 2:
        stack.env["PULUMI_PARALLEL_DIFF"] = "true"
    result = Trial(stack, audit, draw(cloud, seed, number, plain_retry)).run()
    request.node.user_properties.append(("trial", dataclasses.asdict(result)))
    (stack.folder / "result.json").write_text(json.dumps(dataclasses.asdict(result), indent=2))

    problems = [f"{kind}: {what}" for kind, what in result.harms] + result.faults
    must_heal = cloud.name == "kubernetes" and not any(create.has_fixed_name for create in result.creates)
    if must_heal and result.outcome != HEALED:
        problems.append(f"all its names were generated, yet it {result.outcome}")
    for create in result.creates:
        if create.is_asked_about and create.has_generated_name:
            problems.append(f"it asked about {create.name}, whose name was generated")
        if not (create.is_settled or create.is_abandoned) and result.outcome in (HEALED, STOPPED_SAFELY):
            problems.append(f"{create.name} was asked for again, and is still pending")
    if problems:
        flags = f"--provider={cloud.name} --seed={seed} --trial={number}{' --plain-retry' if plain_retry else ''}"
        repeat = f"make test-providers PROVIDER_TESTS='-k test_kill {flags}'"
        pytest.fail("\n".join([result.story, *problems, f"Logs: {stack.folder}", f"Repeat: {repeat}"]), pytrace=False)
