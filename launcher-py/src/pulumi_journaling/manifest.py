"""The release manifest: where a release's bundles are published, and the size and SHA-256 of each."""

import json
import re

from pulumi_journaling.messages import LauncherError

BUNDLE_STEM = r"pulumi-journaling-(?P<version>\d[\w.]*)-(?P<platform>[a-z]+-[a-z0-9]+)"


class Asset:
    """One platform's bundle, as a file of a release."""

    def __init__(self, name: str, sha256: str, size: int, repository: str, tag: str) -> None:
        parts = re.fullmatch(BUNDLE_STEM + r"\.tar\.gz", name)
        if not parts:
            raise ValueError(f"{name!r} is not the name of a bundle")
        if not re.fullmatch("[0-9a-fA-F]{64}", sha256):
            raise ValueError(f"{name} has no SHA-256")
        if not isinstance(size, int) or size <= 0:
            raise ValueError(f"{name} has no size")
        self.name = name
        self.version = parts["version"]
        self.platform = parts["platform"]
        self.sha256 = sha256.lower()
        self.size = size
        self.repository = repository
        self.tag = tag


class Manifest:
    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                document = json.load(file)
            repository, tag = document["repository"], document["tag"]
            if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository) or not re.fullmatch(r"[\w.+-]+", tag):
                raise ValueError("it needs a tag, and a repository of the form OWNER/NAME")
            self.assets = [
                Asset(name, entry["sha256"], entry["size"], repository, tag)
                for name, entry in document["bundles"].items()
            ]
            if len({asset.version for asset in self.assets}) != 1:
                raise ValueError("it must list the bundles of one version")
        except OSError as error:
            raise _unusable(path, error.strerror) from error
        except KeyError as error:
            raise _unusable(path, f"it lacks {error}") from error
        except (ValueError, TypeError, AttributeError) as error:
            raise _unusable(path, str(error)) from error
        self.version = self.assets[0].version

    def asset_for(self, platform: str) -> Asset:
        for asset in self.assets:
            if asset.platform == platform:
                return asset
        raise LauncherError(f"release {self.version} has no bundle for {platform}. Install from source instead.")


def _unusable(path: str, reason: str | None) -> LauncherError:
    return LauncherError(f"cannot use the release manifest {path}: {reason}. Install again from an intact release.")
