.PHONY: bench

# Flags go in BENCH, as in: make bench BENCH=--help
# The default suite needs no server to be installed. Before `--suite stores` or `all`, run `make servers`.
bench: build build-upstream
	go run ./bench $(BENCH)
