# Every go command runs with the same flags, so that all of them share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath -tags=osusergo,grpcnotrace

TOOLS := $(CURDIR)/build/tools

.DEFAULT_GOAL := build

include $(sort $(wildcard make/*.mk))
