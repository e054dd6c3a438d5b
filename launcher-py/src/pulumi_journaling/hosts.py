"""Tells the user about the language hosts that a bundle built from source lacks."""

import json
import os
import zlib

from pulumi_journaling.locations import cache_folder
from pulumi_journaling.messages import LauncherError, on_terminal, say


def missing(bundle_folder: str) -> list[str]:
    try:
        with open(_source_record(bundle_folder), "rb") as file:
            return [str(name) for name in json.load(file).get("missingHosts") or []]
    except (OSError, ValueError, AttributeError, TypeError):
        return []  # The CLI runs without this record, and `launcher verify` reports its damage.


def advice(languages: list[str], reinstall: str | None = None) -> str:
    from pulumi_journaling.origin import reinstall_advice

    return (
        f"this build has no language hosts for {', '.join(languages)}, because it was made without Pulumi's release "
        "archive. YAML projects and inline Automation API programs work. The others need a build with access to "
        "github.com, or with PULUMI_JOURNALING_UPSTREAM_ARCHIVE set to a copy or mirror of that archive. "
        + (reinstall or reinstall_advice())
    )


def tell_once(bundle_folder: str) -> None:
    """pip hides a build's output, so the first run has to pass the advice on."""
    languages = missing(bundle_folder)
    if languages and _is_first_run(bundle_folder):
        say(f"note: {advice(languages)}")


def _source_record(bundle_folder: str) -> str:
    return os.path.join(bundle_folder, "pulumi", "SOURCE.json")


def _is_first_run(bundle_folder: str) -> bool:
    try:
        notices = os.path.join(cache_folder(), "notices")
        # The date is there so that a reinstall which still lacks them says so again.
        installed = int(os.path.getmtime(_source_record(bundle_folder)))
        marker = os.path.join(notices, f"missing-hosts-{zlib.crc32(os.fsencode(bundle_folder)):08x}-{installed}")
        if os.path.exists(marker):
            return False
        os.makedirs(notices, exist_ok=True)
        with open(marker, "x"):
            return True
    except FileExistsError:
        return False
    except (OSError, LauncherError):
        # With nowhere to remember it, tell a person but spare every script's log.
        return on_terminal()
