// Package signtest is a private Sigstore. Its attestations have all that the public one's have,
// so tests verify them with the production options.
package signtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance"
)

type object = map[string]any

// A Sigstore has a certificate authority, its transparency log, and a log of signatures.
type Sigstore struct {
	RootFile string // a trusted_root.json that trusts it

	t                  testing.TB
	authority          *x509.Certificate
	authorityKey       *ecdsa.PrivateKey
	certLog, signedLog *ecdsa.PrivateKey
}

// New makes fresh keys.
func New(t testing.TB) *Sigstore {
	s := &Sigstore{t: t, RootFile: filepath.Join(t.TempDir(), "trusted_root.json")}
	s.authorityKey, s.certLog, s.signedLog = s.newKey(), s.newKey(), s.newKey()
	s.authority = s.newAuthority()
	since := time.Now().Add(-time.Hour)
	log := func(key *ecdsa.PrivateKey) map[string]*root.TransparencyLog {
		return map[string]*root.TransparencyLog{hex.EncodeToString(s.keyID(key)): {
			BaseURL: "https://log.invalid", ID: s.keyID(key), PublicKey: key.Public(),
			ValidityPeriodStart: since, HashFunc: crypto.SHA256, SignatureHashFunc: crypto.SHA256,
		}}
	}
	trusted, err := root.NewTrustedRoot(root.TrustedRootMediaType01,
		[]root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: s.authority, ValidityPeriodStart: since}},
		log(s.certLog), nil, log(s.signedLog))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.RootFile, append(s.json(trusted), '\n'), 0o644))
	return s
}

// A Claim is what to attest, and in whose name.
type Claim struct {
	provenance.Build
	Files         map[string][]byte
	Issuer        string // if not GitHub's
	PredicateType string // if not SLSA provenance
	NoSCT         bool   // leave the certificate out of the transparency log
}

// Attest returns a Sigstore bundle.
func (s *Sigstore) Attest(c Claim) []byte {
	if c.PredicateType == "" {
		c.PredicateType = provenance.PredicateType
	}
	var subjects []object
	for name, data := range c.Files {
		subjects = append(subjects, object{"name": name, "digest": object{"sha256": hexSum(data)}})
	}
	const payloadType = "application/vnd.in-toto+json"
	payload := s.json(object{
		"_type": "https://in-toto.io/Statement/v1", "subject": subjects, "predicateType": c.PredicateType, "predicate": object{},
	})
	key := s.newKey()
	certificate := s.certify(key, c)
	signature := s.sign(key, fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload))
	envelope := object{"payloadType": payloadType, "payload": payload, "signatures": []object{{"sig": signature}}}
	entry := s.json(object{"apiVersion": "0.0.1", "kind": "dsse", "spec": object{
		"envelopeHash": object{"algorithm": "sha256", "value": hexSum(s.json(envelope))},
		"payloadHash":  object{"algorithm": "sha256", "value": hexSum(payload)},
		"signatures": []object{{
			"signature": signature, "verifier": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		}},
	}})
	return s.json(object{
		"mediaType":    "application/vnd.dev.sigstore.bundle.v0.3+json",
		"dsseEnvelope": envelope,
		"verificationMaterial": object{
			"certificate": object{"rawBytes": certificate}, "tlogEntries": []object{s.logged(entry)},
		},
	})
}

// logged proves that entry is in a log that holds nothing else.
func (s *Sigstore) logged(entry []byte) object {
	now, id := time.Now().Unix(), s.keyID(s.signedLog)
	promise := s.json(object{"body": entry, "integratedTime": now, "logID": hex.EncodeToString(id), "logIndex": 0})
	top := sha256.Sum256(append([]byte{0}, entry...))
	note := "log.invalid - 1\n1\n" + base64.StdEncoding.EncodeToString(top[:]) + "\n"
	noteSignature := base64.StdEncoding.EncodeToString(append(id[:4:4], s.sign(s.signedLog, []byte(note))...))
	return object{
		"logIndex": 0, "logId": object{"keyId": id}, "integratedTime": now, "canonicalizedBody": entry,
		"kindVersion":      object{"kind": "dsse", "version": "0.0.1"},
		"inclusionPromise": object{"signedEntryTimestamp": s.sign(s.signedLog, promise)},
		"inclusionProof": object{
			"logIndex": 0, "treeSize": 1, "rootHash": top[:],
			"checkpoint": object{"envelope": note + "\n— log.invalid " + noteSignature + "\n"},
		},
	}
}

func hexSum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (s *Sigstore) json(value any) []byte {
	text, err := json.Marshal(value)
	require.NoError(s.t, err)
	return text
}

func (s *Sigstore) newKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(s.t, err)
	return key
}

func (s *Sigstore) keyID(key *ecdsa.PrivateKey) []byte {
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(s.t, err)
	id := sha256.Sum256(der)
	return id[:]
}

func (s *Sigstore) sign(key *ecdsa.PrivateKey, message []byte) []byte {
	digest := sha256.Sum256(message)
	signature, err := ecdsa.SignASN1(rand.Reader, key, digest[:])
	require.NoError(s.t, err)
	return signature
}
