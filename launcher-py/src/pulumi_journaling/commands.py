"""`pulumi-journaling launcher ...`: the commands that manage the CLI's files."""

import argparse
import importlib.metadata
import json
from pathlib import Path

from pulumi_journaling import hosts
from pulumi_journaling.contents import damage
from pulumi_journaling.locations import Bundle, cache_folder, current_bundle
from pulumi_journaling.messages import LauncherError, printable, say
from pulumi_journaling.platforms import current_platform
from pulumi_journaling.sources import source_of

ENVIRONMENT_HELP = """\
environment:
  PULUMI_JOURNALING_CACHE             the folder that holds downloaded bundles
  PULUMI_JOURNALING_MIRROR            a URL or folder to fetch the bundle from
  PULUMI_JOURNALING_DOWNLOAD_TIMEOUT  seconds to wait for a stalled server (30)
"""


def run(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="pulumi-journaling launcher",
        description="Manage the bundle: the Pulumi CLI and its language hosts.",
        epilog=ENVIRONMENT_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    added = {}
    for name, action, summary in (
        ("prefetch", prefetch, "download the bundle now, or repair a damaged one"),
        ("info", info, "show the version and where things are"),
        ("verify", verify, "check the bundle's files against their checksums"),
        ("prune", prune, "remove the cached bundles of other versions"),
    ):
        added[name] = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added[name].set_defaults(action=action)
    added["info"].add_argument("--json", action="store_true", help="print JSON")
    added["prune"].add_argument("--dry-run", action="store_true", help="list them and remove nothing")
    options = parser.parse_args(arguments or ["--help"])
    options.action(current_bundle(), options)


def prefetch(bundle: Bundle, options: argparse.Namespace) -> None:
    # The cache needs fcntl, so it is imported only once the platform is known to be supported.
    from pulumi_journaling import cache

    def is_intact() -> bool:
        return not damage(Path(bundle.folder))

    if bundle.asset is None:
        _require_intact(bundle)
        hosts.tell_once(bundle.folder)
    elif not is_intact():
        cache.install(bundle.asset, bundle.folder, unless=is_intact)
    say(f"ready: {bundle.cli}")


def info(bundle: Bundle, options: argparse.Namespace) -> None:
    missing_hosts = hosts.missing(bundle.folder)
    facts = {
        "version": bundle.asset.version if bundle.asset else importlib.metadata.version("pulumi-journaling"),
        "platform": current_platform(),
        "cli": bundle.cli,
        "installed": bundle.is_present(),
        "cache": cache_folder(),
        "source": str(source_of(bundle.asset)) if bundle.asset else None,
        "sha256": bundle.asset.sha256 if bundle.asset else None,
    }
    if options.json:
        print(json.dumps({**facts, "missingHosts": missing_hosts}, indent=2))
        return
    facts["installed"] = "yes" if facts["installed"] else "no"
    facts["source"] = facts["source"] or "compiled into this package"
    facts["hosts"] = hosts.advice(missing_hosts) if missing_hosts else None
    for name, value in facts.items():
        if value is not None:
            print(f"{name:<10} {printable(str(value))}")


def verify(bundle: Bundle, options: argparse.Namespace) -> None:
    _require_intact(bundle)
    say(f"intact: {bundle.folder}")


def prune(bundle: Bundle, options: argparse.Namespace) -> None:
    from pulumi_journaling import cache

    others = [folder for folder in cache.bundles() if folder != Path(bundle.folder)]
    for folder in others:
        if not options.dry_run:
            cache.remove(folder)
        say(f"{'would remove' if options.dry_run else 'removed'} {folder}")
    if not others:
        say("the cache holds no other bundles")


def _require_intact(bundle: Bundle) -> None:
    if not Path(bundle.folder).exists():
        raise LauncherError("the bundle is not downloaded yet. Run `pulumi-journaling launcher prefetch`.")
    if faults := damage(Path(bundle.folder)):
        raise LauncherError(f"{bundle.folder} is damaged: {'; '.join(faults)}. {bundle.repair_advice()}")
