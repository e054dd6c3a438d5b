"""Unpacks a bundle. tarfile's own extraction filters are missing from early Python 3.10 and 3.11."""

import gzip
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from pulumi_journaling.messages import LauncherError

MAX_MEMBERS = 10_000
MAX_UNPACKED_BYTES = 4 << 30


def unpack(file: IO[bytes], destination: Path) -> None:
    """Unpack a gzipped tar into a new folder, refusing anything that reaches outside its pulumi/ folder."""
    destination.mkdir()
    try:
        with tarfile.open(fileobj=file, mode="r:gz") as tar:
            links = _unpack_files(tar, destination)
        # Links come last, so that nothing is ever written through one.
        for link in links:
            _make_link(link, destination)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _refusal(f"it is not a whole tar.gz file ({error})") from error
    except (FileExistsError, NotADirectoryError) as error:
        raise _refusal(f"it holds {Path(error.filename2 or error.filename).name!r} twice") from error
    if not (destination / "pulumi" / "pulumi").is_file():
        raise _refusal("it has no pulumi/pulumi")


def _unpack_files(tar: tarfile.TarFile, destination: Path) -> list[tarfile.TarInfo]:
    """Write the folders and plain files, and return the links."""
    links = []
    unpacked = 0
    for count, member in enumerate(tar, start=1):
        unpacked += member.size
        if count > MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES:
            raise _refusal(f"it holds more than {MAX_MEMBERS} files or {MAX_UNPACKED_BYTES >> 30} GiB")
        if not _is_inside(member.name):
            raise _refusal(f"{member.name!r} is outside its pulumi/ folder")
        path = destination / member.name
        (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
        if member.issym() or member.islnk():
            links.append(member)
        elif member.isfile() and (source := tar.extractfile(member)):
            path.touch(mode=0o755 if member.mode & 0o100 else 0o644, exist_ok=False)
            with path.open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
        elif not member.isdir():
            raise _refusal(f"{member.name!r} is not a file, folder or link")
    return links


def _make_link(link: tarfile.TarInfo, destination: Path) -> None:
    # A symbolic link's target is relative to its own folder, and a hard link's to the archive's root.
    target = str(PurePosixPath(link.name).parent / link.linkname) if link.issym() else link.linkname
    if not _is_inside(target) or not (destination / target).is_file():
        raise _refusal(f"the link {link.name!r} does not lead to a file in or below its own folder")
    if link.issym():
        (destination / link.name).symlink_to(link.linkname)
    else:
        (destination / link.name).hardlink_to((destination / target).resolve())


def _is_inside(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return parts[:1] == ("pulumi",) and ".." not in parts


def _refusal(reason: str) -> LauncherError:
    return LauncherError(f"refusing the bundle: {reason}. The release is faulty: report it, and install another.")
