"""Even a bundle with the right checksum may write only inside its own folder."""

import gzip
import io
import tarfile

import pytest

from pulumi_journaling import archive
from pulumi_journaling.messages import LauncherError
from support.releases import bundle, member, tar_gz


def symlink(name, target):
    return member(name, kind=tarfile.SYMTYPE, target=target)


def hard_link(name, target):
    return member(name, kind=tarfile.LNKTYPE, target=target)


# Each case is given a folder beside the destination, which holds one file named "kept".
ESCAPES = {
    "dot-dot": lambda outside: [member("pulumi/../../outside/kept", b"new")],
    "absolute path": lambda outside: [member(f"{outside}/kept", b"new")],
    "another top folder": lambda outside: [member("contents.json", b"{}")],
    "absolute symlink": lambda outside: [symlink("pulumi/link", f"{outside}/kept")],
    "relative symlink": lambda outside: [symlink("pulumi/link", "../../outside/kept")],
    "write through a symlink": lambda outside: [symlink("pulumi/link", str(outside)), member("pulumi/link/kept")],
    "chained symlinks": lambda outside: [symlink("pulumi/a", "."), symlink("pulumi/b", "a/../../outside/kept")],
    "hard link": lambda outside: [hard_link("pulumi/link", f"{outside}/kept")],
    "pipe": lambda outside: [member("pulumi/pipe", kind=tarfile.FIFOTYPE)],
    "second CLI": lambda outside: [member("pulumi/pulumi", b"other")],
    "file below a file": lambda outside: [member("pulumi/pulumi/below")],
}


@pytest.mark.parametrize("case", ESCAPES)
def test_an_escaping_or_ambiguous_member_is_refused(tmp_path, case):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("old")
    with pytest.raises(LauncherError, match="refusing the bundle"):
        archive.unpack(io.BytesIO(bundle(*ESCAPES[case](outside))), tmp_path / "new")
    assert [(path.name, path.read_text(), path.stat().st_nlink) for path in outside.iterdir()] == [("kept", "old", 1)]


def test_a_refused_archive_gives_one_message_and_caches_nothing(launcher):
    launcher.release(bundle(member("../escaped")))
    launcher.assert_refuses("'../escaped' is outside")


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"plain text", "not a whole tar.gz"),
        (bundle()[:50_000], "not a whole tar.gz"),
        (tar_gz(member("pulumi/LICENSE")), "no pulumi/pulumi"),
    ],
    ids=["text", "cut short", "no CLI"],
)
def test_something_that_is_not_a_bundle_is_refused(tmp_path, data, phrase):
    with pytest.raises(LauncherError, match=phrase):
        archive.unpack(io.BytesIO(data), tmp_path / "new")


def test_an_enormous_member_is_refused_from_its_header(tmp_path):
    header, _ = member("pulumi/pulumi")
    header.size = archive.MAX_UNPACKED_BYTES + 1
    with pytest.raises(LauncherError, match="4 GiB"):
        archive.unpack(io.BytesIO(gzip.compress(header.tobuf())), tmp_path / "new")


def test_inner_links_work_and_special_modes_are_dropped(tmp_path):
    data = bundle(
        symlink("pulumi/soft", "tool"),
        member("./pulumi/tool", b"tool", mode=0o6777),
        hard_link("pulumi/hard", "pulumi/tool"),
    )
    archive.unpack(io.BytesIO(data), tmp_path / "new")
    programs = tmp_path / "new/pulumi"
    assert (programs / "soft").read_text() == (programs / "hard").read_text() == "tool"
    assert (programs / "tool").stat().st_mode & 0o7722 == 0o700
