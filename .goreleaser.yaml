# Run by `go run ./release bundle`, which prepares build/upstream, sets CLI_LDFLAGS and the variables in
# release/internal/run/build.env, and packs the result.
version: 2
project_name: pulumi-journaling
dist: build/goreleaser

builds:
  - id: pulumi
    binary: pulumi
    main: github.com/pulumi/pulumi/pkg/v3/cmd/pulumi
    no_main_check: true
    no_unique_dist_dir: true
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    # Without -modfile, this would build upstream with no patches.
    flags: [-modfile=build/patched.mod]
    ldflags: ["{{ .Env.CLI_LDFLAGS }}"]

# The version comes from upstream.lock, so goreleaser need not make sense of any tag.
snapshot:
  version_template: snapshot
