#!/bin/sh
# Usage: build-plugin.sh kubernetes|terraform-provider FOLDER
# Both modules have replace lines, which "go install" refuses, so each is built in a copy.
set -eu

KUBERNETES=github.com/pulumi/pulumi-kubernetes/provider/v4
KUBERNETES_VERSION=v4.0.0-20260115033456-f47bc2d6f199
KUBERNETES_SDK=github.com/pulumi/pulumi-kubernetes/sdk/v4
KUBERNETES_SDK_VERSION=v4.22.2
BRIDGE=github.com/pulumi/pulumi-terraform-bridge/v3
BRIDGE_VERSION=v3.120.0

# Most of the compiler's time would go on optimising code that the tests never reach.
UNOPTIMISED='-N -l -dwarf=false'

plugin=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
output=$folder/pulumi-resource-$plugin
relay=$(cd "$(dirname "$0")" && pwd)/terraform-relay.go
sources=build/provider-sources/$plugin
rm -rf "$sources"
mkdir -p "$sources"
cd "$sources"

copy_module() {
	go mod download "$1"
	cp -R "$(go env GOMODCACHE)/$1" "$2"
	chmod -R u+w "$2"
}

case $plugin in
kubernetes)
	copy_module $KUBERNETES@$KUBERNETES_VERSION provider
	copy_module $KUBERNETES_SDK@$KUBERNETES_SDK_VERSION sdk
	# This file alone imports 61 large packages, for the YAML and chart components, which no test uses.
	cat >sdk/go/kubernetes/yaml/v2/kinds.go <<'GO'
package v2

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

const leftOut = "this build of the provider has no YAML or chart components"

func IsListKind(string, string) bool { panic(leftOut) }

func RegisterResource(*pulumi.Context, string, string, string, pulumi.Input, ...pulumi.ResourceOption) (pulumi.CustomResource, error) {
	panic(leftOut)
}
GO
	cd provider/cmd/pulumi-resource-kubernetes
	cp schema.json schema-embed.json
	cp terraform-mapping.json terraform-mapping-embed.json
	go build -mod=mod -o "$output" -ldflags="-s -w -X $KUBERNETES/pkg/version.Version=v4.25.0" \
		-gcflags="github.com/...=$UNOPTIMISED" -gcflags="k8s.io/api/...=$UNOPTIMISED" \
		-gcflags="k8s.io/client-go/...=$UNOPTIMISED" -gcflags="k8s.io/kubectl/...=$UNOPTIMISED" \
		-gcflags="helm.sh/...=$UNOPTIMISED" -gcflags="sigs.k8s.io/kustomize/...=$UNOPTIMISED" .
	;;
terraform-provider)
	copy_module $BRIDGE@$BRIDGE_VERSION bridge
	go build -C bridge -o "$output" -ldflags="-s -w -X $BRIDGE/dynamic/version.version=v1.0.0" \
		-gcflags="github.com/...=$UNOPTIMISED" ./dynamic
	cp "$relay" bridge/relay.go
	go build -C bridge -o "$folder/terraform-provider-aws" -gcflags="github.com/...=$UNOPTIMISED" relay.go
	;;
*)
	echo "build-plugin.sh: no plugin named $plugin" >&2
	exit 2
	;;
esac
