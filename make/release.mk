GORELEASER_VERSION := 2.11.2
ACTIONLINT_VERSION := 1.7.12
ZIZMOR_VERSION := 1.23.1

GORELEASER := $(TOOLS)/goreleaser/bin/goreleaser
ACTIONLINT := $(TOOLS)/actionlint/bin/actionlint
ZIZMOR := $(TOOLS)/zizmor/bin/zizmor

# conda-forge has these tools ready built. Without micromamba they come from their makers' own packages.
MICROMAMBA := $(shell command -v micromamba)
from-conda = micromamba create --yes --quiet --prefix "$$PWD/$(dir $(@D))" --override-channels --channel conda-forge

.PHONY: goreleaser release-tools release-assets check-deps lint-workflows test-release test-release-route test-release-full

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

goreleaser: $(GORELEASER)

release-tools: goreleaser python-tools

# Every asset but the attestation, in dist/release. Set GITHUB_REPOSITORY to OWNER/NAME.
release-assets: release-tools check-deps
	$(if $(GITHUB_REPOSITORY),,$(error Set GITHUB_REPOSITORY to the OWNER/NAME that the wheel downloads from))
	go run ./release bundle
	go run ./release wheel

check-deps:
	go run ./release deps

lint-workflows: $(ACTIONLINT) $(ZIZMOR)
	$(ACTIONLINT)
	$(ZIZMOR) --offline --quiet --persona=pedantic .github

test-release:
	go test ./release/...

# A real release of this platform's CLI, from goreleaser to `pip install` and `pulumi up`.
test-release-route: release-tools
	go test -count=1 -timeout=60m ./release -run '^TestRoute$$' -route

# The same with all four platforms built for real, and built again in another folder to compare the bytes.
test-release-full: release-tools
	go test -count=1 -timeout=0 -v ./release -run '^TestRoute$$' -route -all-platforms
