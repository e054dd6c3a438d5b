"""Copies a bundle from its source, and checks its size and SHA-256 against the manifest."""

import hashlib
import http.client
import os
import ssl
import time
import urllib.error
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO

from pulumi_journaling.manifest import Asset
from pulumi_journaling.messages import LauncherError
from pulumi_journaling.network import open_remote
from pulumi_journaling.progress import Progress
from pulumi_journaling.sources import MIRROR_VARIABLE, Remote, source_of

TIMEOUT_VARIABLE = "PULUMI_JOURNALING_DOWNLOAD_TIMEOUT"
DEFAULT_TIMEOUT_SECONDS = 30
MAX_TIMEOUT_SECONDS = 86_400
RETRY_DELAYS_SECONDS = (0.1, 1.0)
BLOCK_BYTES = 1 << 16

TRY_AGAIN = f"Check the network and any proxy and try again, or set {MIRROR_VARIABLE} to a URL or folder that has it."
CHECK_SOURCE = f"Set {MIRROR_VARIABLE} to a URL or folder that has this release's file."


class _FetchError(Exception):
    """The source's fault, as opposed to the cache's."""

    def __init__(self, reason: str, advice: str, *, transient: bool = False) -> None:
        super().__init__(f"{reason}. {advice}")
        self.transient = transient


def fetch(asset: Asset, file: IO[bytes]) -> None:
    """Fill file with exactly the asset's bytes, or raise."""
    source = source_of(asset)
    delays = list(RETRY_DELAYS_SECONDS)
    while True:
        try:
            blocks = _read_remote(source, asset.size) if isinstance(source, Remote) else _read_local(source)
            _copy_checked(blocks, asset, file)
            return
        except _FetchError as error:
            if not error.transient or not delays:
                raise LauncherError(f"cannot fetch {source}: {error}") from error
            time.sleep(delays.pop(0))


def _copy_checked(blocks: Generator[bytes], asset: Asset, file: IO[bytes]) -> None:
    file.seek(0)
    file.truncate()
    digest = hashlib.sha256()
    received = 0
    with closing(blocks), closing(Progress(asset.size)) as progress:
        for block in blocks:
            received += len(block)
            if received > asset.size:
                raise _FetchError(f"it is larger than the expected {asset.size} bytes", CHECK_SOURCE)
            digest.update(block)
            file.write(block)
            progress.show(received)
    if received < asset.size:
        raise _FetchError(f"it has only {received} of the expected {asset.size} bytes", CHECK_SOURCE)
    if digest.hexdigest() != asset.sha256:
        raise _FetchError(f"wrong checksum: its SHA-256 is {digest.hexdigest()}, not {asset.sha256}", CHECK_SOURCE)


def _read_local(path: Path) -> Generator[bytes]:
    try:
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield block
    except OSError as error:
        raise _FetchError(str(error.strerror), CHECK_SOURCE) from error


def _read_remote(remote: Remote, size: int) -> Generator[bytes]:
    timeout = _timeout()
    try:
        with open_remote(remote, timeout) as response:
            if response.length is not None and response.length != size:
                raise _FetchError(f"the server offers {response.length} bytes, not the expected {size}", CHECK_SOURCE)
            received = 0
            # A server that trickles never trips the socket's timeout, so each block has a deadline too.
            goal, deadline = BLOCK_BYTES, time.monotonic() + timeout
            while data := response.read1(BLOCK_BYTES):
                yield data
                received += len(data)
                if received >= goal:
                    goal, deadline = received + BLOCK_BYTES, time.monotonic() + timeout
                elif received < size and time.monotonic() > deadline:
                    raise TimeoutError
            if received < size:
                raise _FetchError(f"the download ended after {received} of {size} bytes", TRY_AGAIN, transient=True)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _explain(error, timeout) from error


def _explain(error: Exception, timeout: float) -> _FetchError:
    if isinstance(error, urllib.error.HTTPError):
        transient = error.code in (408, 429) or error.code >= 500
        advice = TRY_AGAIN if transient else CHECK_SOURCE
        if error.code in (401, 403, 407):
            advice = f"Check the credentials in {MIRROR_VARIABLE} or in the proxy's URL."
        status = f"{error.code} {http.client.responses.get(error.code, '')}".rstrip()
        return _FetchError(f"the server answered {status}", advice, transient=transient)
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, TimeoutError):
        return _FetchError(
            f"the server stalled for {timeout:g} s", f"Try again, or raise {TIMEOUT_VARIABLE} to wait longer."
        )
    if isinstance(cause, ssl.SSLCertVerificationError):
        return _FetchError(
            f"the server's certificate is not trusted ({cause.verify_message})",
            "If your network has its own certificate authority, set SSL_CERT_FILE to its PEM file.",
        )
    if isinstance(cause, ValueError | http.client.InvalidURL):
        # These errors quote the URL, which can hold a proxy's password.
        return _FetchError("a proxy's URL or the server's reply is malformed", "Check HTTPS_PROXY and HTTP_PROXY.")
    if isinstance(cause, http.client.HTTPException):
        return _FetchError("the reply broke off or is not HTTP", TRY_AGAIN, transient=True)
    return _FetchError(str(getattr(cause, "strerror", None) or cause), TRY_AGAIN, transient=True)


def _timeout() -> float:
    text = os.environ.get(TIMEOUT_VARIABLE, "").strip()
    try:
        seconds = float(text.removesuffix("s")) if text else DEFAULT_TIMEOUT_SECONDS
    except ValueError:
        seconds = 0
    if not 0 < seconds <= MAX_TIMEOUT_SECONDS:
        raise LauncherError(f"{TIMEOUT_VARIABLE} is {text!r}. Set it to a number of seconds, up to a day.")
    return seconds
