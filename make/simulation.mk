.PHONY: soak-simulation

SOAK_SCHEDULES ?= 300000
SOAK_LIVES ?= 30000
SOAK_SEED ?= $(shell date +%s)000000
SOAK_FUZZTIME ?= 1m

# Go fuzzes one target at a time. A failed schedule prints its seed.
soak-simulation:
	go test -count=1 -timeout=0 -v -run RandomSchedules ./cli/internal/tests/simulation \
		-seed $(SOAK_SEED) -schedules $(SOAK_SCHEDULES)
	go test -count=1 -timeout=0 -v -run 'EveryCommandKilled|RandomLives' ./cli/internal/tests/simulation \
		-seed $(SOAK_SEED) -lives $(SOAK_LIVES)
	set -e; for package in ./cli/internal/wal ./cli/internal/state/checkpoint; do \
		targets=$$(go test -list '^Fuzz' $$package); \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(SOAK_FUZZTIME) $$package; \
		done; \
	done
