.PHONY: soak-differential

# Takes DIFFERENTIAL_SEED, the first seed, and DIFFERENTIAL_COUNT, the number of cases from each generator.
soak-differential:
	go test -count=1 -timeout=0 ./cli/internal/tests/differential -run '^TestGenerated' -hang=20s \
		-seed=$(or $(DIFFERENTIAL_SEED),$(shell date +%s)) -cases=$(or $(DIFFERENTIAL_COUNT),5000)
	go test ./cli/internal/state/replay -run '^$$' -fuzz '^FuzzAddStored$$' -fuzztime=5m
