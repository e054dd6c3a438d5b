"""How to install this package again from where it came. Never by its name alone, which on PyPI is someone else's."""

import importlib.metadata
import json
import os
import shlex
import sys
from urllib.parse import unquote, urlsplit

NAME = "pulumi-journaling"


def reinstall_advice() -> str:
    try:
        installation = importlib.metadata.distribution(NAME)
        # Installers leave this record (PEP 610) for all but a package from an index.
        record = json.loads(installation.read_text("direct_url.json") or "")
        url, vcs = record["url"], record.get("vcs_info")
        address = urlsplit(url)
        source = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
        editable = ["--editable"] if record.get("dir_info", {}).get("editable") else []
    except (importlib.metadata.PackageNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return "Install it again from the wheel or private index that it came from, and not by name from PyPI."
    # Not every installer drops a password from the record, and none drops a signed query. SSH's user is no secret.
    user, _, host = address.netloc.rpartition("@")
    if address.query or (user and (address.scheme != "ssh" or ":" in user)):
        place = f"{address.scheme}://{host}{address.path}"
        return f"Install it again from {place}, with your credentials for it, and not by name from PyPI."
    if address.scheme == "file":
        path = unquote(address.path)
        if not os.path.exists(path):
            return f"It came from {path}, which is gone. Install it again from a copy, and not by name from PyPI."
        source = source if vcs else path
    if (installation.read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable, "--reinstall", "--no-cache"]
    else:
        command = [sys.executable, "-m", "pip", "install", "--force-reinstall", "--no-cache-dir"]
    return f"Install it again with `{shlex.join([*command, '--no-deps', *editable, source])}`."
