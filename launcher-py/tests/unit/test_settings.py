"""What the platform, the environment and the manifest resolve to. Nothing here is fetched."""

import json
import os
import sys
from pathlib import Path

import pytest

from pulumi_journaling.locations import cache_folder
from pulumi_journaling.manifest import Asset, Manifest
from pulumi_journaling.messages import LauncherError
from pulumi_journaling.platforms import current_platform
from pulumi_journaling.sources import Remote, source_of
from support import releases
from support.releases import BUNDLE_NAME

ASSET = Asset(BUNDLE_NAME, "a" * 64, 1, "example/fork", "v3.0.0+journaling.7")
MANIFEST = releases.manifest(b"bundle")


@pytest.mark.parametrize(
    ("system", "machine", "expected"),
    [
        ("linux", "x86_64", "linux-x64"),
        ("linux", "aarch64", "linux-arm64"),
        ("darwin", "x86_64", "darwin-x64"),
        ("darwin", "arm64", "darwin-arm64"),
    ],
)
def test_platform_names(monkeypatch, system, machine, expected):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(["", "", "", "", machine]))
    assert current_platform() == expected


@pytest.mark.parametrize(
    ("system", "chosen", "xdg", "expected"),
    [
        ("linux", "", "", "/home/ada/.cache/pulumi-journaling"),
        ("darwin", "", "", "/home/ada/Library/Caches/pulumi-journaling"),
        ("linux", "", "/xdg", "/xdg/pulumi-journaling"),
        ("linux", "", "relative", "/home/ada/.cache/pulumi-journaling"),
        ("linux", " ~/mine/\r", "/xdg", "/home/ada/mine"),
    ],
)
def test_cache_folder(monkeypatch, system, chosen, xdg, expected):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("PULUMI_JOURNALING_CACHE", chosen)
    monkeypatch.setenv("XDG_CACHE_HOME", xdg)
    assert cache_folder() == expected


@pytest.mark.parametrize(
    ("mirror", "expected"),
    [
        ("", Remote(f"https://github.com/example/fork/releases/download/v3.0.0%2Bjournaling.7/{BUNDLE_NAME}")),
        (" HTTPS://mirror.invalid/ \n", Remote(f"https://mirror.invalid/{BUNDLE_NAME}")),
        (f"http://[::1]:81/a/{BUNDLE_NAME}", Remote(f"http://[::1]:81/a/{BUNDLE_NAME}")),
        ("~/bundles/", Path("/home/ada/bundles", BUNDLE_NAME)),
        (f"/media/{BUNDLE_NAME}", Path("/media", BUNDLE_NAME)),
        ("file:///media/usb%20stick", Path("/media/usb stick", BUNDLE_NAME)),
    ],
)
def test_mirror_spellings(monkeypatch, mirror, expected):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("PULUMI_JOURNALING_MIRROR", mirror)
    assert source_of(ASSET) == expected


@pytest.mark.parametrize(
    "mirror",
    [
        "s3://bucket",
        "https://",
        "http://[",
        "https://ci:hunter2/x@mirror.invalid",
        "https://ci:2/hunter@mirror.invalid",
    ],
)
def test_a_malformed_mirror_is_refused_without_being_shown(monkeypatch, mirror):
    monkeypatch.setenv("PULUMI_JOURNALING_MIRROR", mirror)
    with pytest.raises(LauncherError, match="must be a folder, or an http") as refusal:
        source_of(ASSET)
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize(
    ("document", "phrase"),
    [
        ([], "cannot use the release manifest"),
        ({}, "lacks 'repository'"),
        (MANIFEST | {"repository": "nameless"}, "OWNER/NAME"),
        (MANIFEST | {"bundles": {}}, "bundles of one version"),
        (releases.manifest(b"bundle", "../" + BUNDLE_NAME), "not the name of a bundle"),
        (MANIFEST | {"bundles": {BUNDLE_NAME: {"sha256": "", "size": 1}}}, "no SHA-256"),
        (releases.manifest(b""), "no size"),
        (releases.manifest(b"bundle", "pulumi-journaling-1.0-aix-x64.tar.gz"), "has no bundle for"),
    ],
)
def test_an_unusable_manifest_is_refused(tmp_path, document, phrase):
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(document))
    with pytest.raises(LauncherError, match=phrase):
        Manifest(str(path)).asset_for(current_platform())
