"""Adds bundles to the cache and removes them.

A bundle's folder appears by one rename, once it is checked and on disk, and leaves by another. So
a folder that has a bundle's name is whole, and running the CLI needs no lock. Changes take turns
under a lock that the kernel releases when its holder dies.
"""

import errno
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pulumi_journaling import archive, contents, download
from pulumi_journaling.locations import CACHE_VARIABLE, bundles_folder
from pulumi_journaling.manifest import BUNDLE_STEM, Asset
from pulumi_journaling.messages import LauncherError, on_terminal, say


def install(asset: Asset, folder: str, unless: Callable[[], bool]) -> None:
    """Download asset and unpack it at folder, unless another run has done so while we waited."""
    with _exclusive_access() as scratch:
        if unless():
            return
        staged = scratch / "new"
        with tempfile.TemporaryFile(dir=scratch) as file:
            download.fetch(asset, file)
            file.seek(0)
            archive.unpack(file, staged)
        contents.record(staged)
        _sync_tree(staged)
        if os.path.lexists(folder):
            os.rename(folder, scratch / "damaged")
        staged.rename(folder)


def bundles() -> list[Path]:
    """List the cached bundles, and nothing else that shares their folder."""
    try:
        entries = sorted(Path(bundles_folder()).iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [entry for entry in entries if re.fullmatch(BUNDLE_STEM + "-[0-9a-f]{16}", entry.name)]


def remove(bundle: Path) -> None:
    with _exclusive_access() as scratch:
        if os.path.lexists(bundle):
            bundle.rename(scratch / "old")


@contextmanager
def _exclusive_access() -> Iterator[Path]:
    """Lock the cache, and yield an empty scratch folder on its file system."""
    root = Path(bundles_folder())
    scratch = root / ".unfinished"
    try:
        root.mkdir(parents=True, exist_ok=True)
        with (root / ".lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if on_terminal():
                    say(f"waiting for another run that is changing {root}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if scratch.exists():
                shutil.rmtree(scratch)  # A killed run left it.
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = f"Free some space, or set {CACHE_VARIABLE} to a folder that has room."
        else:
            advice = f"Set {CACHE_VARIABLE} to a writable folder."
        raise LauncherError(f"cannot write to the cache {root.parent}: {error.strerror or error}. {advice}") from error


def _sync_tree(root: Path) -> None:
    """Without this, a power cut could keep the rename and lose the files' bytes."""
    for path in [*root.rglob("*"), root]:
        if path.is_symlink():
            continue
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # Some shared file systems cannot sync a folder.
                raise
        finally:
            os.close(descriptor)
