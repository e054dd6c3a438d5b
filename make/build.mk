.PHONY: build build-upstream prepare

# bin/pulumi, with the YAML language host beside it. Go relinks only what changed.
build:
	go run ./release build

# Upstream's CLI with no patches, in build/stock, for tests and benchmarks.
build-upstream:
	go run ./release build --stock

# build/upstream and build/patched.mod.
prepare:
	go run ./release prepare
