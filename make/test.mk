GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := $(TOOLS)/golangci-lint/bin/golangci-lint

.PHONY: test left-out test-go test-race soak-race soak lint lint-go

# The linker spends a quarter of its time collecting garbage.
test: export GOGC := 400
test: export GOMEMLIMIT := 1GiB

# The first targets keep two cores busy. The rest use about one each, so they run in pairs.
test: test-go test-upstream test-e2e
	@$(MAKE) --no-print-directory --jobs=2 --assume-old=build \
		test-install test-race test-release-route test-launcher demo
	@$(MAKE) --no-print-directory left-out

# The linter forbids a skip in a test, so a new one has to be excused there and listed here.
left-out:
	@echo; echo "Left out:"
	@$(call lacks-server,minio,minio) && echo "  MinIO, and so the tests of restricted roles: install micromamba" || true
	@$(call lacks-server,seaweedfs,weed) && echo "  SeaweedFS: install micromamba" || true
	@test "$$(id -u)" = 0 || echo "  The test of a run as root in another user's folder"
	@echo "  Upstream's tests that need Windows or PowerShell, and two that run only with journaling off"
	@echo "  The race detector on the packages that link upstream's engine or a cloud's SDK: make soak-race"
	@echo "  The long runs: make soak test-kill test-pending"
	@echo "  Healing on real providers: make test-providers"
	@echo "  Real builds for the other three platforms: make test-release-full"

# Every Go package but e2e, which needs the built binaries. Some mostly wait for a server, hence one more than the cores.
test-go: build build-upstream servers quilt $(GH)
	go test -vet=off -timeout=20m -p=$$(($$(getconf _NPROCESSORS_ONLN) + 1)) $$(go list ./... | grep -v '/e2e$$')

# The race detector needs cgo, and so compiles every dependency again. These packages have the protocol's own
# concurrency, and need neither upstream's engine nor a cloud's SDK.
RACE_PACKAGES := parallel wal run/lease store store/reliable store/transport store/credentials store/conditions store/filestore store/memstore
RACE := CGO_ENABLED=1 go test -vet=off -race -short -timeout=30m

test-race:
	$(RACE) $(addprefix ./cli/internal/,$(RACE_PACKAGES))

# Those that are left out have no goroutines of ours.
soak-race: build servers
	$(RACE) $$(go list ./cli/internal/... | grep -Ev '/(command|keyring|upstreamfaults)$$')

soak: soak-race soak-slow-links soak-simulation soak-differential soak-upstream soak-parity soak-versions soak-dropin

lint: lint-go lint-python lint-workflows check-deps

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

$(GOLANGCI_LINT):
ifneq ($(shell command -v micromamba),)
	$(from-conda) golangci-lint=$(GOLANGCI_LINT_VERSION)
else
	GOBIN="$$PWD/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
endif
