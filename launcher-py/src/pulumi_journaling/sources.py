"""Where a bundle comes from: the project's GitHub release, a mirror's URL or a local folder."""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit, urlunsplit

from pulumi_journaling.manifest import Asset
from pulumi_journaling.messages import LauncherError

MIRROR_VARIABLE = "PULUMI_JOURNALING_MIRROR"


@dataclass(frozen=True)
class Remote:
    """An HTTP address. Its printed form leaves out the query and credentials, which can be secret."""

    address: str
    query: str = field(default="", repr=False)
    authorization: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.address


def source_of(asset: Asset) -> Remote | Path:
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip()
    if not mirror:
        return Remote(f"https://github.com/{asset.repository}/releases/download/{quote(asset.tag)}/{asset.name}")
    if "://" not in mirror:
        return Path(_with_name(os.path.abspath(os.path.expanduser(mirror)), asset))
    try:
        return _parse_url(mirror, asset)
    except ValueError:
        raise LauncherError(
            f"{MIRROR_VARIABLE} must be a folder, or an http, https or file URL. "
            "Percent-encode any punctuation in a password."
        ) from None


def _parse_url(mirror: str, asset: Asset) -> Remote | Path:
    url = urlsplit(mirror)
    if url.scheme == "file" and url.netloc in ("", "localhost"):
        return Path(_with_name(unquote(url.path), asset))
    # An "@" past the host is the sign of a password with a bare "/", "?" or "#", part of which we would print.
    misplaced_password = "@" not in url.netloc and ":" in url.netloc and "@" in mirror
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or misplaced_password:
        raise ValueError("not an HTTP URL")
    credentials, _, host = url.netloc.rpartition("@")
    authorization = ""
    if credentials:
        user, _, password = credentials.partition(":")
        authorization = "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    path = quote(_with_name(url.path, asset), safe="/%+@:=,;")
    return Remote(urlunsplit((url.scheme, host, path, "", "")), quote(url.query, safe="/%+@:=,;&?"), authorization)


def _with_name(folder: str, asset: Asset) -> str:
    """Accept the bundle's own path as well as its folder's."""
    return f"{folder.rstrip('/').removesuffix('/' + asset.name)}/{asset.name}"
