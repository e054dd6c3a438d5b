GORELEASER_VERSION := 2.11.2
ACTIONLINT_VERSION := 1.7.12
ZIZMOR_VERSION := 1.23.1
GH_VERSION := 2.102.0
GOVULNCHECK_VERSION := 1.11.0

GORELEASER := $(TOOLS)/goreleaser/bin/goreleaser
ACTIONLINT := $(TOOLS)/actionlint/bin/actionlint
ZIZMOR := $(TOOLS)/zizmor/bin/zizmor
GH := $(TOOLS)/gh/bin/gh

# conda-forge has these tools ready built. Without micromamba they come from their makers' own packages.
MICROMAMBA := $(shell command -v micromamba)
from-conda = micromamba create --yes --quiet --prefix "$$PWD/$(dir $(@D))" --override-channels --channel conda-forge

.PHONY: goreleaser release-tools release-assets check-deps check-vulnerabilities lint-workflows
.PHONY: test-release test-release-route test-release-full

$(GORELEASER):
ifdef MICROMAMBA
	$(from-conda) goreleaser=$(GORELEASER_VERSION)
else
	GOBIN="$$PWD/$(@D)" go install github.com/goreleaser/goreleaser/v2@v$(GORELEASER_VERSION)
endif

$(ACTIONLINT):
ifdef MICROMAMBA
	$(from-conda) actionlint=$(ACTIONLINT_VERSION)
else
	GOBIN="$$PWD/$(@D)" go install github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION)
endif

$(ZIZMOR):
ifdef MICROMAMBA
	$(from-conda) zizmor=$(ZIZMOR_VERSION)
else
	$(PYTHON) -m venv $(dir $(@D))
	$(@D)/python -m pip install --quiet zizmor==$(ZIZMOR_VERSION)
endif

# The tests verify provenance with it, as the action and the docs do.
$(GH):
ifdef MICROMAMBA
	$(from-conda) gh=$(GH_VERSION)
else
	GOBIN="$$PWD/$(@D)" go install github.com/cli/cli/v2/cmd/gh@v$(GH_VERSION)
endif

goreleaser: $(GORELEASER)

release-tools: goreleaser python-tools

# Every asset but the attestation, in dist/release.
release-assets: release-tools check-deps
	go run ./release preflight
	go run ./release bundle
	go run ./release wheel

check-deps:
	go run ./release deps

# On unpatched upstream, since govulncheck knows no version for a module that a folder replaces.
check-vulnerabilities:
	go run golang.org/x/vuln/cmd/govulncheck@v$(GOVULNCHECK_VERSION) $(UPSTREAM)/cmd/pulumi ./cli/seam ./cli/statecmd ./release

lint-workflows: $(ACTIONLINT) $(ZIZMOR)
	$(ACTIONLINT)
	awk '/^```/ { inside = 0 } inside; /^```yaml/ && !blocks++ { inside = 1 }' docs/ci.md | $(ACTIONLINT) -
	$(ZIZMOR) --offline --quiet --persona=pedantic --config .github/zizmor.yml .github action.yml

test-release: quilt $(GH)
	go test ./release/...

# A real release of this platform's CLI, from goreleaser to `pip install` and `pulumi up`.
test-release-route: release-tools $(GH)
	go test -vet=off -count=1 -timeout=60m ./release -run '^TestRoute$$' -route

# The same with all four platforms built for real, and built again in another folder to compare the bytes.
test-release-full: release-tools $(GH)
	go test -count=1 -timeout=0 -v ./release -run '^TestRoute$$' -route -all-platforms
