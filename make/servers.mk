# The emulators that tests start. Each is installed once, under build/tools.

AZURITE_VERSION := 3.37.0
SEAWEEDFS_VERSION := 4.18

.PHONY: servers servers-seaweedfs

servers: $(TOOLS)/bin/fake-gcs-server $(TOOLS)/azurite/installed-$(AZURITE_VERSION) servers-seaweedfs servers-postgres

# It has a module of its own because it needs a newer storage client than upstream pins.
$(TOOLS)/bin/fake-gcs-server: tools/fake-gcs-server/go.mod
	go build -C tools/fake-gcs-server -o "$$PWD/$@" github.com/fsouza/fake-gcs-server
	@touch $@

$(TOOLS)/azurite/installed-$(AZURITE_VERSION):
	@command -v npm >/dev/null || { echo "Azurite needs Node.js 20 or later, with npm. Install it." >&2; exit 1; }
	mkdir -p $(@D)
	npm install --prefix $(@D) --no-audit --no-fund --no-update-notifier --ignore-scripts --loglevel=error \
		azurite@$(AZURITE_VERSION)
	touch $@

servers-seaweedfs:
	@test -x $(TOOLS)/seaweedfs/bin/weed || command -v weed >/dev/null || \
	{ command -v micromamba >/dev/null && micromamba create --quiet --yes --prefix "$$PWD/$(TOOLS)/seaweedfs" \
		--override-channels --channel conda-forge seaweedfs=$(SEAWEEDFS_VERSION); } || \
	{ echo "*** SEAWEEDFS WILL NOT BE TESTED: install micromamba, or put weed on the PATH ***" >&2; \
		test "$(CI)" != true; }
