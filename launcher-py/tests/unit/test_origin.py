"""The advice to install again. The installers' tests run its commands."""

import importlib.metadata
import json

import pytest

from pulumi_journaling.origin import reinstall_advice

GIT = {"vcs_info": {"vcs": "git", "commit_id": "c0ffee"}}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"url": "https://m.invalid/a.whl"}, "--no-deps https://m.invalid/a.whl`"),
        ({"url": "ssh://git@m.invalid/a", **GIT}, "--no-deps git+ssh://git@m.invalid/a@c0ffee`"),
        ({"url": "https://m.invalid/a.whl?signature=hunter2"}, "from https://m.invalid/a.whl, with your credentials"),
        ({"url": "https://hunter2@m.invalid/a", **GIT}, "from https://m.invalid/a, with your credentials"),
        ({"url": "ssh://ada:hunter2@m.invalid/a", **GIT}, "from ssh://m.invalid/a, with your credentials"),
        ({"url": "https://[hunter2"}, "from the wheel or private index"),
        ({}, "from the wheel or private index"),
    ],
)
def test_the_advice_names_the_source_and_no_credential(monkeypatch, tmp_path, record, expected):
    (tmp_path / "direct_url.json").write_text(json.dumps(record))
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: importlib.metadata.PathDistribution(tmp_path))
    assert expected in reinstall_advice()
    assert "hunter2" not in reinstall_advice()
