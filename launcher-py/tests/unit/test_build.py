"""The build backend, with a stand-in for Go. The install tests use the real one."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support import releases
from support.checkouts import GO_SETTINGS, GO_SOURCES, Checkout
from support.launcher import assert_one_error, obey_file_modes


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")


def test_a_release_build_is_pure_reproducible_and_embeds_the_manifest(checkout, tmp_path):
    manifest = checkout.use_manifest(releases.manifest(b"bundle"))
    wheel, sdist = checkout.build("wheel", "sdist")
    assert wheel.name == "pulumi_journaling-3.0.0.post7-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as files:
        assert files.read("pulumi_journaling/manifest.json") == manifest.read_bytes()
    subprocess.run([sys.executable, "-m", "twine", "check", "--strict", wheel, sdist], check=True)

    elsewhere = Checkout(tmp_path / "elsewhere")
    elsewhere.use_manifest(releases.manifest(b"bundle")).chmod(0o700)
    assert [path.read_bytes() for path in elsewhere.build("wheel", "sdist")] == [wheel.read_bytes(), sdist.read_bytes()]

    subprocess.run(["tar", "-xzf", sdist, "-C", tmp_path], check=True)
    del checkout.environment["PULUMI_JOURNALING_MANIFEST"]
    (checkout.root / "path/go").unlink()
    (rebuilt,) = checkout.build("wheel", folder=tmp_path / "pulumi_journaling-3.0.0.post7")
    assert rebuilt.read_bytes() == wheel.read_bytes()


@pytest.mark.parametrize(("upstream", "sdk"), [("3.0.0", "pulumi==3.0.0"), ("3.1000.0", "pulumi<=3.1000.0,>=3.")])
def test_the_version_and_the_sdk_follow_the_lock(tmp_path, upstream, sdk):
    checkout = Checkout(tmp_path / "checkout", f"{upstream}.post2")
    checkout.use_manifest(releases.manifest(b"bundle", f"pulumi-journaling-{upstream}.post2-linux-x64.tar.gz"))
    with zipfile.ZipFile(*checkout.build("wheel")) as files:
        metadata = files.read(f"pulumi_journaling-{upstream}.post2.dist-info/METADATA").decode()
    assert f"Requires-Dist: {sdk}" in metadata


def test_another_versions_manifest_is_refused(checkout):
    checkout.use_manifest(releases.manifest(b"bundle", "pulumi-journaling-3.0.0.post6-linux-x64.tar.gz"))
    assert_one_error(checkout.attempt("wheel"), "lists bundles of 3.0.0.post6", "says 3.0.0.post7")


def test_a_missing_manifest_does_not_become_a_source_build(checkout):
    checkout.use_manifest({}).unlink()
    assert_one_error(checkout.attempt("wheel"), "release.json", "No such file")


def test_a_source_build_without_go_says_where_to_get_it(checkout):
    (checkout.root / "path/go").unlink()
    assert_one_error(checkout.attempt("wheel"), "no `go` on PATH", "https://go.dev/dl/")


def test_a_failed_compilation_shows_its_cause_and_builds_nothing(checkout):
    checkout.use_go("echo wrong checksum >&2; exit 1")
    result = checkout.attempt("wheel")
    assert result.returncode == 1
    assert "wrong checksum\npulumi-journaling: error: compiling the CLI failed" in result.stderr
    assert list(checkout.root.glob("dist/*")) == []


def test_an_sdist_without_a_release_holds_the_go_sources(checkout):
    with tarfile.open(*checkout.build("sdist")) as files:
        assert {name.partition("/")[2] for name in files.getnames()} >= set(GO_SOURCES)


def test_a_source_build_holds_the_bundle_and_tells_of_missing_hosts_once(checkout, launcher):
    checkout.use_go_that_builds(releases.bundle(missing_hosts=["nodejs", "python"]))
    (wheel,) = checkout.build("wheel")
    assert not wheel.name.endswith("-any.whl")
    flags = (releases.REPOSITORY / GO_SETTINGS).read_text().partition("GOFLAGS=")[2].splitlines()[0]
    assert (checkout.root / "go.log").read_text().startswith(f"0 {flags} run ./release bundle --from-source --out /")

    shutil.rmtree(launcher.package)
    with zipfile.ZipFile(wheel) as files:
        for entry in files.infolist():
            os.chmod(files.extract(entry, launcher.package.parent), entry.external_attr >> 16)

    # A script's log is spared a notice that could not be remembered.
    launcher.cache.mkdir(mode=0o555)
    launcher.assert_works(preexec_fn=obey_file_modes)
    launcher.cache.chmod(0o755)

    first = launcher.run("echo", "ran")
    assert first.stdout == "ran\n"
    assert "no language hosts for nodejs, python" in first.stderr
    assert "PULUMI_JOURNALING_UPSTREAM_ARCHIVE" in first.stderr
    assert "not by name from PyPI" in first.stderr
    launcher.assert_works()
    assert json.loads(launcher.manage("info", "--json").stdout)["missingHosts"] == ["nodejs", "python"]
    assert launcher.manage("verify").returncode == 0

    os.utime(launcher.package / "bundle/pulumi/SOURCE.json", (1, 1))  # As a reinstall would change it.
    assert launcher.run("true").stderr == first.stderr


def test_an_editable_install_gets_a_bundle_that_a_later_release_build_leaves_out(checkout):
    checkout.use_go_that_builds(releases.bundle())
    (editable,) = checkout.build("editable")
    editable.unlink()
    assert os.access(checkout.root / "launcher-py/src/pulumi_journaling/bundle/pulumi/pulumi", os.X_OK)
    checkout.use_manifest(releases.manifest(b"bundle"))
    with zipfile.ZipFile(*checkout.build("wheel")) as files:
        assert [name for name in files.namelist() if "/bundle/" in name] == []
