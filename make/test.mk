GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := $(TOOLS)/golangci-lint/bin/golangci-lint

.PHONY: test test-go test-race soak lint lint-go

test: test-go test-race test-upstream test-e2e demo test-launcher test-install test-release-route

# Every Go package but e2e, which needs the built binaries.
test-go: build build-upstream servers $(GH)
	go test -timeout=20m $$(go list ./... | grep -v '/e2e$$')

# The race detector needs cgo, and so a C compiler and a build cache of its own.
test-race: build servers
	CGO_ENABLED=1 go test -race -short -timeout=20m ./cli/internal/...

soak: soak-slow-links soak-simulation soak-differential soak-upstream soak-parity soak-versions

lint: lint-go lint-python lint-workflows check-deps

lint-go: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

$(GOLANGCI_LINT):
ifneq ($(shell command -v micromamba),)
	$(from-conda) golangci-lint=$(GOLANGCI_LINT_VERSION)
else
	GOBIN="$$PWD/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
endif
