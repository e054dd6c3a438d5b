.PHONY: test-e2e test-kill test-pending soak-parity soak-versions soak-dropin

# The binaries are outside Go's view, so a cached result would say nothing about them.
test-e2e: examples build-upstream servers
	$(call lacks-server,minio,minio) && export TEST_WITHOUT_MINIO=true; go test -vet=off -count=1 -timeout=20m -parallel=6 ./e2e/...

# Takes KILL_STORES, KILL_COUNT and KILL_SEED: see e2e/kill_test.go. From inside the folder, Go shows the counts.
test-kill: build build-upstream servers
	cd e2e && go test -count=1 -timeout=0 -run '^TestKillAudit'

# Kills an update, and then only runs it again. Takes PENDING_KILLS and PENDING_SEED.
test-pending: build build-upstream
	cd e2e && go test -count=1 -timeout=0 -run '^TestTheNextJobAloneFollowsAKill' \
		-pending-kills=$(or $(PENDING_KILLS),300) -pending-seed=$(or $(PENDING_SEED),0)

# Outages and slow links at their real lengths. It prints the table in docs/dev/outages.md. The halves take turns, so
# that the trials cannot keep a shared emulator from answering a test that expects no failure.
soak-parity: build build-upstream servers
	cd e2e && go test -count=1 -timeout=0 -run '^TestParity' -soak
	cd e2e && go test -count=1 -timeout=0 -parallel=16 -run '^TestOutage' -soak

# Takes VERSIONS_SEED.
soak-versions: build build-upstream servers
	cd e2e && go test -count=1 -timeout=0 -run '^(TestNumbersSurvive|TestAStackIsCopied)' -all-copy-pairs \
		-versions-rounds=20 -versions-seed=$(or $(VERSIONS_SEED),$(shell date +%s))

# Takes DROPIN_SEED, the first seed, and DROPIN_COUNT, the number of sequences.
soak-dropin: build build-upstream
	cd e2e && go test -count=1 -timeout=0 -v -run '^TestDropIn$$' -dropin-moves=40 \
		-dropin-sequences=$(or $(DROPIN_COUNT),50) -dropin-seed=$(or $(DROPIN_SEED),$(shell date +%s))
