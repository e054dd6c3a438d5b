# The emulators that tests start. Each is installed once, under build/tools.

AZURITE_VERSION := 3.37.0
MINIO_VERSION := 2025.01.20.14.49.07
SEAWEEDFS_VERSION := 4.18

.PHONY: servers servers-seaweedfs servers-minio

servers: $(TOOLS)/bin/fake-gcs-server $(TOOLS)/azurite/installed-$(AZURITE_VERSION) \
	servers-seaweedfs servers-minio servers-postgres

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

lacks-server = ! { test -x $(TOOLS)/$(1)/bin/$(2) || command -v $(2) >/dev/null; }

# $(call optional-server,FOLDER,PROGRAM,PACKAGE,NAME) installs a server from conda-forge. Only CI fails without it.
define optional-server
@$(call lacks-server,$(1),$(2)) || exit 0; \
{ command -v micromamba >/dev/null && micromamba create --quiet --yes --prefix "$$PWD/$(TOOLS)/$(1)" \
	--override-channels --channel conda-forge $(3); } || \
{ echo "*** $(4) WILL NOT BE TESTED: install micromamba, or put $(2) on the PATH ***" >&2; test "$(CI)" != true; }
endef

servers-seaweedfs:
	$(call optional-server,seaweedfs,weed,seaweedfs=$(SEAWEEDFS_VERSION),SEAWEEDFS)

servers-minio:
	$(call optional-server,minio,minio,minio-server=$(MINIO_VERSION),MINIO)
