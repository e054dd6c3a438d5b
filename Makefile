# Every go command runs with the same flags, so that all of them share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath -tags=osusergo,grpcnotrace

# Make and the shell both split words at spaces, so no rule spells out the clone's path. Paths are relative, and a
# recipe that needs an absolute one writes "$$PWD/...".
TOOLS := build/tools

.DEFAULT_GOAL := build

include $(sort $(wildcard make/*.mk))
