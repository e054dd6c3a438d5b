#!/usr/bin/env bash
# The logic of action.yml: installs the release of this checkout's version for the later steps of a GitHub job.
# It keeps to what macOS's bash 3.2 has, and needs curl and tar. Without a known checksum it needs gh too.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
repository=${PULUMI_JOURNALING_REPOSITORY:?must be OWNER/NAME}

fail() {
  printf '::error::pulumi-journaling: %s\n' "$*" >&2
  exit 1
}

# The release tool's reader needs Go, which a job may lack. Dropping all but ASCII reads UTF-16 too.
lock_value() {
  LC_ALL=C tr '\r' '\n' <"$root/upstream.lock" | LC_ALL=C tr -cd '\t\n -~' |
    awk -v key="$1" '$1 == key { print tolower($2) }'
}

this_platform() {
  case $(uname -s)-$(uname -m) in
    Linux-x86_64) echo linux-x64 ;;
    Linux-aarch64 | Linux-arm64) echo linux-arm64 ;;
    Darwin-x86_64) echo darwin-x64 ;;
    Darwin-arm64) echo darwin-arm64 ;;
    *) fail "this runner is not supported. The CLI runs on Linux and macOS, on x86-64 and ARM64." ;;
  esac
}

# A mirror's URL can hold a password, so no message quotes it.
fetch() {
  local from=${PULUMI_JOURNALING_MIRROR:-${GITHUB_SERVER_URL:-https://github.com}/$repository/releases/download/$tag}
  local address=${from%%\?*}
  case $from in
    *://*)
      curl --fail --silent --show-error --location --globoff --retry 3 --retry-all-errors --retry-delay 1 \
        --connect-timeout 30 --speed-limit 1024 --speed-time 30 --output "$folder/$1" \
        --url "${address%/}/$1${from#"$address"}"
      ;;
    *) cp -- "$from/$1" "$folder/$1" ;;
  esac
}

sha256_of() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# A release's manifest is committed after its tag, so only a later commit of the action has one.
recorded_sha256() {
  local manifest=$root/checksums/$python_version.json
  [ ! -f "$manifest" ] || awk -F '"' -v name="$bundle" '$2 == name { found = 1 } found && $2 == "sha256" { print $4; exit }' "$manifest"
}

# A checksum from the place that the bundle came from would prove nothing, so SHA256SUMS is not used.
check_bundle() {
  local expected actual attestation=pulumi-journaling-$python_version.sigstore.json
  local instead="Or set the input sha256 to the checksum of $bundle."
  expected=$(printf '%s' "${PULUMI_JOURNALING_SHA256:-}" | tr 'A-F' 'a-f' | awk '{ sub(/^sha256:/, "", $1); print $1; exit }')
  expected=${expected:-$(recorded_sha256)}
  if [ -n "$expected" ]; then
    actual=$(sha256_of "$folder/$bundle")
    [ "$actual" = "$expected" ] ||
      fail "wrong checksum: $bundle has SHA-256 $actual, not $expected. Each version and platform has its own."
    return
  fi
  command -v gh >/dev/null || fail "verifying the bundle's provenance needs GitHub's CLI, gh. Install it. $instead"
  fetch "$attestation" || fail "cannot get $attestation. A release that a maintainer built has none. Try again. $instead"
  gh attestation verify "$folder/$bundle" --bundle "$folder/$attestation" --repo "$repository" \
    --cert-identity "https://github.com/$repository/.github/workflows/release.yml@refs/tags/$tag" ||
    fail "gh did not confirm that the release workflow of $repository built $bundle at $tag, so it was not installed."
}

upstream=$(lock_value version)
revision=$(lock_value revision)
tag=$upstream+journaling.$revision
python_version=${upstream#v}.post$revision
bundle=pulumi-journaling-$python_version-$(this_platform).tar.gz

folder=$(mktemp -d "${RUNNER_TEMP:?}/pulumi-journaling.XXXXXX")
trap 'rm -rf "$folder"' EXIT
fetch "$bundle" ||
  fail "cannot get $bundle. Use the action at the tag of a published release of $repository, and check any mirror."
check_bundle
tar -xzf "$folder/$bundle" -C "$folder"
rm "$folder/$bundle"
installed=$("$folder/pulumi/pulumi" version)
[ "$installed" = "$tag" ] || fail "the bundle holds $installed, not $tag. Check any mirror and checksum that you gave."
trap - EXIT

# The runner puts this first on PATH, ahead of the upstream CLI that hosted runners have.
printf '%s\n' "$folder/pulumi" >>"${GITHUB_PATH:?}"
printf 'version=%s\n' "$tag" >>"${GITHUB_OUTPUT:?}"
if [ -z "${PULUMI_DIY_BACKEND_JOURNALING:-}" ]; then
  echo PULUMI_DIY_BACKEND_JOURNALING=true >>"${GITHUB_ENV:?}"
  echo "Installed Pulumi $tag, with journaling on."
else
  echo "Installed Pulumi $tag. The job sets PULUMI_DIY_BACKEND_JOURNALING itself, so that was left alone."
fi
