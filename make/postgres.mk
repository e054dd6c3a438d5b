# The tests start PostgreSQL and PgBouncer themselves. This installs only what the machine lacks.

# internal/testbed/servers/postgres_process.go has the same list.
POSTGRES_FOLDERS = $(subst :, ,$(PATH)) /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /usr/sbin \
	/opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin
postgres-lacks = $(if $(wildcard $(addsuffix /$(1),$(POSTGRES_FOLDERS))),,$(2))
postgres-packages = $(strip $(call postgres-lacks,initdb,$(1)) $(call postgres-lacks,pgbouncer,pgbouncer))

.PHONY: servers-postgres
servers-postgres:
	@set -e; \
	if [ -z "$(call postgres-packages,postgresql)" ]; then exit 0; fi; \
	if [ "$$(id -u)" = 0 ]; then as_root=env; else as_root="sudo env"; fi; \
	if command -v apt-get >/dev/null; then \
		$$as_root apt-get update -q; \
		$$as_root DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
			$(call postgres-packages,postgresql); \
	elif command -v dnf >/dev/null; then \
		$$as_root dnf install -y $(call postgres-packages,postgresql-server); \
	elif command -v brew >/dev/null; then \
		brew install $(call postgres-packages,postgresql@17); \
	else \
		echo "The tests need these packages: $(call postgres-packages,postgresql). Install them, then run this again." >&2; \
		exit 1; \
	fi
