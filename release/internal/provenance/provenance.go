// Package provenance verifies the SLSA provenance that GitHub Actions signs with Sigstore.
package provenance

import (
	"errors"
	"fmt"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
)

const (
	// Issuer vouches for the identity of a GitHub Actions job.
	Issuer = "https://token.actions.githubusercontent.com"
	// PredicateType marks a statement as SLSA provenance.
	PredicateType = "https://slsa.dev/provenance/v1"
	// MaxSize limits an attestation. A real one is about 15 KB.
	MaxSize = 4 << 20
)

// A Build is the workflow run that must have signed.
type Build struct {
	Repository string // OWNER/NAME
	Workflow   string // a file name in .github/workflows
	Ref        string
	Commit     string
}

// TrustedRoot reads Sigstore's keys from a file or, with no path, from its public TUF repository.
func TrustedRoot(path string) (root.TrustedMaterial, error) {
	if path != "" {
		trusted, err := root.NewTrustedRootFromPath(path)
		if err != nil {
			return nil, fmt.Errorf("reading the trusted root %s: %w", path, err)
		}
		return trusted, nil
	}
	trusted, err := root.FetchTrustedRootWithOptions(tuf.DefaultOptions().WithDisableLocalCache())
	if err != nil {
		return nil, fmt.Errorf("fetching Sigstore's trusted root: %w: try again, or pass --trusted-root", err)
	}
	return trusted, nil
}

// A Statement holds the digests of a verified attestation, by file name and then by algorithm.
type Statement struct{ subjects map[string]map[string]string }

// Verify checks that a Sigstore bundle is SLSA provenance, signed by the build.
func Verify(attestation []byte, trusted root.TrustedMaterial, want Build) (Statement, error) {
	// sigstore-go takes an empty expectation to mean that anything will do.
	if want.Repository == "" || want.Workflow == "" || want.Ref == "" || want.Commit == "" {
		return Statement{}, fmt.Errorf("the expected build is incomplete: %+v", want)
	}
	var signed bundle.Bundle
	if err := signed.UnmarshalJSON(attestation); err != nil {
		return Statement{}, fmt.Errorf("not a Sigstore bundle: %w", err)
	}
	verifier, err := verify.NewVerifier(trusted,
		verify.WithSignedCertificateTimestamps(1), verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1))
	if err != nil {
		return Statement{}, err
	}
	// Covers matches the subjects, since sigstore-go would accept a digest under any name.
	result, err := verifier.Verify(&signed, verify.NewPolicy(verify.WithoutArtifactUnsafe(), verify.WithCertificateIdentity(want.identity())))
	if _, stranger := errors.AsType[*verify.ErrNoMatchingCertificateIdentity](err); stranger {
		return Statement{}, want.explain(&signed, err)
	} else if err != nil {
		return Statement{}, fmt.Errorf("untrusted signer or damaged signature: %w", err)
	}
	if kind := result.Statement.GetPredicateType(); kind != PredicateType {
		return Statement{}, fmt.Errorf("the attestation is of type %q, not SLSA provenance", kind)
	}
	statement := Statement{subjects: map[string]map[string]string{}}
	for _, subject := range result.Statement.GetSubject() {
		statement.subjects[subject.GetName()] = subject.GetDigest()
	}
	return statement, nil
}

// Covers checks that the statement gives this name this hexadecimal digest.
func (s Statement) Covers(name, algorithm, digest string) error {
	attested := s.subjects[name][algorithm]
	if attested == "" {
		return errors.New("the attestation does not name this file")
	}
	if attested != digest {
		return fmt.Errorf("not the attested bytes: the file hashes to %s, and the attestation says %q", digest, attested)
	}
	return nil
}

func (b Build) repositoryURI() string { return "https://github.com/" + b.Repository }

func (b Build) signer() string {
	return b.repositoryURI() + "/.github/workflows/" + b.Workflow + "@" + b.Ref
}

func (b Build) identity() verify.CertificateIdentity {
	return verify.CertificateIdentity{
		SubjectAlternativeName: verify.SubjectAlternativeNameMatcher{SubjectAlternativeName: b.signer()},
		Issuer:                 verify.IssuerMatcher{Issuer: Issuer},
		Extensions: certificate.Extensions{
			SourceRepositoryURI: b.repositoryURI(), SourceRepositoryDigest: b.Commit, SourceRepositoryRef: b.Ref,
		},
	}
}

// explain words a refused identity in a maintainer's terms.
func (b Build) explain(signed *bundle.Bundle, refusal error) error {
	content, err := signed.VerificationContent()
	if err != nil || content.Certificate() == nil {
		return refusal
	}
	got, err := certificate.SummarizeCertificate(content.Certificate())
	if err != nil {
		return refusal
	}
	for _, part := range []struct{ name, got, want string }{
		{"identity provider", got.Issuer, Issuer},
		{"repository", got.SourceRepositoryURI, b.repositoryURI()},
		{"ref", got.SourceRepositoryRef, b.Ref},
		{"workflow", got.SubjectAlternativeName, b.signer()},
		{"commit", got.SourceRepositoryDigest, b.Commit},
	} {
		if part.got != part.want {
			return fmt.Errorf("attested by another %s: %q, not %s", part.name, part.got, part.want)
		}
	}
	return refusal
}
