# Healing, on real providers. All that it needs is installed once, under build/tools.

KUBERNETES_VERSION := 1.34.3
ETCD_VERSION := 3.4.16
TERRAFORM_AWS_VERSION := 6.46.0

PROVIDER_KILLS ?= 5
PROVIDER_SEED ?= 1
PROVIDER_WORKERS ?= 2
# More arguments for pytest.
PROVIDER_TESTS ?=

PROVIDERS_VENV := $(TOOLS)/providers-venv
PROVIDERS_STAMP := $(PROVIDERS_VENV)/installed-$(firstword $(shell cksum providers/requirements.txt))
KUBERNETES_STAMP := $(TOOLS)/kubernetes/installed-$(KUBERNETES_VERSION)-$(ETCD_VERSION)
TERRAFORM_AWS_STAMP := $(TOOLS)/terraform-aws/installed-$(TERRAFORM_AWS_VERSION)
PLUGINS_STAMP := $(TOOLS)/pulumi-providers/built-$(firstword $(shell cat providers/build-plugin.sh providers/*.go | cksum))

.PHONY: test-providers bench-providers provider-tools

test-providers: build provider-tools
	$(PROVIDERS_VENV)/bin/pytest providers --numprocesses=$(PROVIDER_WORKERS) \
		--count=$(PROVIDER_KILLS) --seed=$(PROVIDER_SEED) $(PROVIDER_TESTS)

bench-providers: build build-upstream servers-minio provider-tools
	$(PROVIDERS_VENV)/bin/python providers/benchmark.py $(BENCH)

provider-tools: $(PROVIDERS_STAMP) $(KUBERNETES_STAMP) $(TERRAFORM_AWS_STAMP) $(PLUGINS_STAMP)

$(PROVIDERS_STAMP):
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement providers/requirements.txt
	touch $@

# $(call conda-packages,PACKAGES) installs them in the target's folder.
define conda-packages
@command -v micromamba >/dev/null || { echo "The real providers need micromamba. Install it." >&2; exit 1; }
micromamba create --quiet --yes --prefix "$$PWD/$(@D)" --override-channels --channel conda-forge $(1)
touch $@
endef

$(KUBERNETES_STAMP):
	$(call conda-packages,kubernetes-server=$(KUBERNETES_VERSION) etcd=$(ETCD_VERSION))

$(TERRAFORM_AWS_STAMP):
	$(call conda-packages,terraform-provider-aws=$(TERRAFORM_AWS_VERSION))

$(PLUGINS_STAMP):
	providers/build-plugin.sh kubernetes $(@D)
	providers/build-plugin.sh terraform-provider $(@D)
	touch $@
