"""The checksums of a bundle's files, taken when it is unpacked, for finding later damage."""

import hashlib
import json
import os
from pathlib import Path

RECORD = "contents.json"


def record(bundle: Path) -> None:
    (bundle / RECORD).write_text(json.dumps(_survey(bundle), indent=2, sort_keys=True) + "\n", encoding="utf-8")


def damage(bundle: Path) -> list[str]:
    """Describe each way in which the bundle differs from its record."""
    try:
        recorded = dict(json.loads((bundle / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return [f"{RECORD} is missing or unreadable"]
    found = _survey(bundle)
    return [
        *(f"{name} is missing" for name in recorded if name not in found),
        *(f"{name} has changed" for name in recorded if name in found and found[name] != recorded[name]),
        *(f"{name} does not belong" for name in found if name not in recorded),
    ]


def _survey(bundle: Path) -> dict[str, str]:
    paths = (path for path in sorted((bundle / "pulumi").rglob("*")) if path.is_symlink() or not path.is_dir())
    return {path.relative_to(bundle).as_posix(): _describe(path) for path in paths}


def _describe(path: Path) -> str:
    # Some installers link a package's files into their own store, so a link counts as what it leads to.
    if not path.is_file() or not os.access(path, os.R_OK):
        return "unreadable"
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return f"{'program' if path.stat().st_mode & 0o100 else 'file'} sha256:{digest.hexdigest()}"
