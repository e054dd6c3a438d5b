package provenance_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sigstore/sigstore-go/pkg/testing/data"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance"
	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance/signtest"
)

func TestRealProvenanceFromGitHub(t *testing.T) {
	attestation, err := data.Bundle(t, "sigstore.js@2.0.0-provenance.sigstore.json").MarshalJSON()
	require.NoError(t, err)
	trusted := data.TrustedRoot(t, "public-good.json")
	build := provenance.Build{
		Repository: "sigstore/sigstore-js", Workflow: "release.yml", Ref: "refs/heads/main",
		Commit: "f0b49a04e5a62250e0f60fb128004a73110fe311",
	}
	statement, err := provenance.Verify(attestation, trusted, build)
	require.NoError(t, err)

	const name, digest = "pkg:npm/sigstore@2.0.0", "46d4e2f74c4877316640000a6fdf8a8b59f1e0847667973e9859f774dd31b8f1" +
		"e0937813b777fb66a2ac67d50540fe34640966eee9fc2ccca387082b4c85cd3c"
	assert.NoError(t, statement.Covers(name, "sha512", digest))
	assert.ErrorContains(t, statement.Covers(name, "sha512", "0"+digest[1:]), "not the attested bytes")
	assert.ErrorContains(t, statement.Covers("another", "sha512", digest), "does not name this file")
	assert.ErrorContains(t, statement.Covers(name, "sha256", ""), "does not name this file")

	for want, change := range map[string]func(*provenance.Build){
		"another repository": func(b *provenance.Build) { b.Repository = "sigstore/other" },
		"another workflow":   func(b *provenance.Build) { b.Workflow = "ci.yml" },
		"another ref":        func(b *provenance.Build) { b.Ref = "refs/tags/v2.0.0" },
		"another commit":     func(b *provenance.Build) { b.Commit = strings.Repeat("0", 40) },
		"incomplete":         func(b *provenance.Build) { b.Commit = "" },
	} {
		other := build
		change(&other)
		_, err := provenance.Verify(attestation, trusted, other)
		assert.ErrorContains(t, err, want)
	}
}

func TestSignatureMustBeWhole(t *testing.T) {
	sigstore := signtest.New(t)
	trusted, err := provenance.TrustedRoot(sigstore.RootFile)
	require.NoError(t, err)
	build := provenance.Build{Repository: "o/n", Workflow: "release.yml", Ref: "refs/tags/v1+x.1", Commit: "c"}
	files := map[string][]byte{"a": []byte("a")}
	good := sigstore.Attest(signtest.Claim{Build: build, Files: files})
	statement, err := provenance.Verify(good, trusted, build)
	require.NoError(t, err)
	require.NoError(t, statement.Covers("a", "sha256", fmt.Sprintf("%x", sha256.Sum256([]byte("a")))))

	edited := func(part string, edit func(map[string]any)) []byte {
		var all map[string]any
		require.NoError(t, json.Unmarshal(good, &all))
		edit(all[part].(map[string]any))
		text, err := json.Marshal(all)
		require.NoError(t, err)
		return text
	}
	for want, attestation := range map[string][]byte{
		"not a Sigstore bundle":        good[:len(good)/2],
		"signed certificate timestamp": sigstore.Attest(signtest.Claim{Build: build, Files: files, NoSCT: true}),
		"another identity provider":    sigstore.Attest(signtest.Claim{Build: build, Files: files, Issuer: "https://idp.invalid"}),
		"not SLSA provenance":          sigstore.Attest(signtest.Claim{Build: build, Files: files, PredicateType: "https://spdx.dev/Document"}),
		"not enough verified log":      edited("verificationMaterial", func(m map[string]any) { delete(m, "tlogEntries") }),
		"damaged signature": edited("dsseEnvelope", func(e map[string]any) {
			payload, err := base64.StdEncoding.DecodeString(e["payload"].(string))
			require.NoError(t, err)
			e["payload"] = []byte(strings.Replace(string(payload), `"a"`, `"b"`, 1))
		}),
	} {
		_, err := provenance.Verify(attestation, trusted, build)
		assert.ErrorContains(t, err, want)
	}
}
