"""`pulumi-journaling launcher ...`"""

import hashlib
import json

import pytest

from pulumi_journaling.platforms import current_platform
from support import releases
from support.launcher import assert_one_error


def test_prefetch_makes_later_runs_independent_of_the_source(launcher):
    result = launcher.manage("prefetch")
    assert (result.returncode, result.stdout) == (0, "")
    (launcher.mirror / releases.BUNDLE_NAME).unlink()
    launcher.assert_works()
    assert launcher.manage("verify").returncode == 0


def test_info_describes_the_installation_and_changes_nothing(launcher):
    digest = hashlib.sha256(launcher.bundle).hexdigest()
    folder = f"{releases.BUNDLE_NAME.removesuffix('.tar.gz')}-{digest[:16]}"
    assert json.loads(launcher.manage("info", "--json").stdout) == {
        "version": releases.VERSION,
        "platform": current_platform(),
        "cli": f"{launcher.cache}/bundles/{folder}/pulumi/pulumi",
        "installed": False,
        "cache": str(launcher.cache),
        "source": str(launcher.mirror / releases.BUNDLE_NAME),
        "sha256": digest,
        "missingHosts": [],
    }
    assert not launcher.cache.exists()
    launcher.assert_works()
    assert "installed  yes\n" in launcher.manage("info").stdout


def test_verify_fails_on_an_empty_cache(launcher):
    assert_one_error(launcher.manage("verify"), "not downloaded yet")


def test_verify_names_each_fault_and_prefetch_repairs_them(launcher):
    launcher.assert_works()
    programs = launcher.cli().parent
    (programs / "LICENSE").write_text("rewritten")
    (programs / "pulumi").chmod(0o644)
    (programs / "pulumi-language-yaml").unlink()
    (programs / "stray").touch()
    assert_one_error(
        launcher.manage("verify"),
        "pulumi/LICENSE has changed",
        "pulumi/pulumi has changed",
        "pulumi/pulumi-language-yaml is missing",
        "pulumi/stray does not belong",
    )
    assert launcher.manage("prefetch").returncode == 0
    assert launcher.manage("verify").returncode == 0


def test_verify_fails_without_its_record(launcher):
    launcher.assert_works()
    (launcher.cli().parents[1] / "contents.json").write_text("")
    assert_one_error(launcher.manage("verify"), "contents.json is missing or unreadable")


def test_prune_removes_other_bundles_and_nothing_else(launcher):
    launcher.assert_works()
    old = launcher.cli().parents[1]
    launcher.release(releases.bundle(releases.member("pulumi/NEWS")))
    launcher.assert_works()
    unrelated = launcher.cache / "bundles/pulumi-journaling-notes"
    unrelated.mkdir()

    assert launcher.manage("prune", "--dry-run").stderr == f"pulumi-journaling: would remove {old}\n"
    assert old.exists()
    assert launcher.manage("prune").stderr == f"pulumi-journaling: removed {old}\n"
    assert not old.exists()
    assert unrelated.exists()
    assert launcher.manage("verify").returncode == 0


@pytest.mark.parametrize(("arguments", "code"), [([], 0), (["purge"], 2), (["prune", "--dry"], 2)])
def test_usage(launcher, arguments, code):
    result = launcher.manage(*arguments)
    assert result.returncode == code
    assert "usage: pulumi-journaling launcher" in result.stdout + result.stderr
