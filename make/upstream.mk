.PHONY: test-upstream soak-upstream

UPSTREAM := github.com/pulumi/pulumi/pkg/v3
UPSTREAM_TESTS := build/upstream-tests
UPSTREAM_SUITES := backend backend/diy engine/encryptedlog cmd/pulumi/state cmd/pulumi/stack

# These call the private saveCheckpoint with no lock and count its calls on upstream's bucket, so they test the
# unconditional write that journaling replaces. They run with journaling off.
UPSTREAM_ONLY_OFF := ^(TestSaveCheckpointBucketOps|TestSaveCheckpointPreservesActiveCheckpointOnCompressionTransitionFailure)$$

# The proxy leads nowhere, so that a test of upstream's cannot leave this machine.
UPSTREAM_ENV := PULUMI_SKIP_UPDATE_CHECK=true PULUMI_HIDE_NOTIFICATIONS=true \
	PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true AWS_EC2_METADATA_DISABLED=true GCE_METADATA_HOST=127.0.0.1:1 \
	HTTP_PROXY=http://127.0.0.1:1 HTTPS_PROXY=http://127.0.0.1:1 NO_PROXY= no_proxy=

# Upstream's own tests on the patched tree, with journaling off and on.
test-upstream: prepare
	rm -rf $(UPSTREAM_TESTS)/home
	go test -modfile=build/patched.mod -vet=off -ldflags="-s -w" -c -o $(UPSTREAM_TESTS)/ $(addprefix $(UPSTREAM)/,$(UPSTREAM_SUITES))
	@set -e; root=$$PWD; export PULUMI_HOME="$$root/$(UPSTREAM_TESTS)/home"; for suite in $(UPSTREAM_SUITES); do \
		cd "$$root/build/upstream/$$suite"; tests="$$root/$(UPSTREAM_TESTS)/$${suite##*/}.test"; \
		echo "upstream's $$suite, journaling off"; \
		env $(UPSTREAM_ENV) PULUMI_DIY_BACKEND_JOURNALING=false "$$tests" -test.timeout=10m \
			</dev/null >"$$tests.log" 2>&1 || { cat "$$tests.log"; exit 1; }; tail -n 1 "$$tests.log"; \
		echo "upstream's $$suite, journaling on"; \
		env $(UPSTREAM_ENV) PULUMI_DIY_BACKEND_JOURNALING=true "$$tests" -test.timeout=10m \
			-test.skip='$(UPSTREAM_ONLY_OFF)' </dev/null >"$$tests.log" 2>&1 || { cat "$$tests.log"; exit 1; }; \
		tail -n 1 "$$tests.log"; \
	done

soak-upstream: prepare
	PULUMI_HOME="$$PWD/$(UPSTREAM_TESTS)/home" go test -modfile=build/patched.mod -vet=off -count=1 -timeout=2h \
		-exec 'env $(UPSTREAM_ENV)' $(UPSTREAM)/engine/lifecycletest
