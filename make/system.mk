# What the tests need from the system's package manager. These rules install only what the machine lacks.

# $(call install-packages,APT,DNF,BREW) takes the packages' names for each manager.
define install-packages
@set -e; \
if [ -z "$(strip $(1))" ]; then exit 0; fi; \
if [ "$$(id -u)" = 0 ]; then as_root=env; else as_root="sudo env"; fi; \
if command -v apt-get >/dev/null; then \
	$$as_root apt-get update -q; \
	$$as_root DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $(1); \
elif command -v dnf >/dev/null; then \
	$$as_root dnf install -y $(2); \
elif command -v brew >/dev/null; then \
	brew install $(3); \
else \
	echo "The tests need these packages: $(strip $(1)). Install them, then run this again." >&2; \
	exit 1; \
fi
endef

# internal/testbed/servers/postgres_process.go has the same list.
POSTGRES_FOLDERS = $(subst :, ,$(PATH)) /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/sbin \
	/opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin
postgres-lacks = $(if $(wildcard $(addsuffix /$(1),$(POSTGRES_FOLDERS))),,$(2))
postgres-packages = $(call postgres-lacks,initdb,$(1)) $(call postgres-lacks,pgbouncer,pgbouncer)

.PHONY: servers-postgres quilt

servers-postgres:
	$(call install-packages,$(call postgres-packages,postgresql),$(call postgres-packages,postgresql-server),$(call postgres-packages,postgresql@17))

quilt:
	$(call install-packages,$(if $(shell command -v quilt),,quilt),quilt,quilt)
