"""Fresh virtual environments, and wheels to install in them."""

import json
import shutil
import subprocess
import sys

from pulumi_journaling.platforms import current_platform
from support import releases

# Long enough to compile Pulumi with an empty build cache.
BUILD_DEADLINE_SECONDS = 3600


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=BUILD_DEADLINE_SECONDS, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result


def copy_checkout(destination):
    """Copy the working tree as it stands, less what git ignores."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=releases.REPOSITORY)
    for name in listing.stdout.split("\0"):
        if (releases.REPOSITORY / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(releases.REPOSITORY / name, destination / name)
    return destination


def pip_install(venv, *arguments, **options):
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", *arguments, **options)


def package_folder(venv):
    (package,) = venv.glob("lib/*/site-packages/pulumi_journaling")
    return package


def bundle_name():
    version = run(sys.executable, "-m", "hatchling", "metadata", "version", cwd=releases.REPOSITORY).stdout.strip()
    return f"pulumi-journaling-{version}-{current_platform()}.tar.gz"


def build_pure_wheel(folder, name, bundle):
    """Build the wheel of a release that has this one bundle."""
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(releases.manifest(bundle, name)))
    environment = releases.build_environment() | {"PULUMI_JOURNALING_MANIFEST": str(manifest)}
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, releases.REPOSITORY, env=environment)
    (wheel,) = folder.glob("*-py3-none-any.whl")
    return wheel
