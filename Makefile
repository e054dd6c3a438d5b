include release/internal/run/build.env
export CGO_ENABLED GOFLAGS GOWORK

# Make and the shell both split words at spaces, so no rule spells out the clone's path. Paths are relative, and a
# recipe that needs an absolute one writes "$$PWD/...".
TOOLS := build/tools

.DEFAULT_GOAL := build

include $(sort $(wildcard make/*.mk))
