package signtest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/stretchr/testify/require"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/provenance"
)

var oidSCTList = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}

func template() *x509.Certificate {
	return &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
}

func (s *Sigstore) issue(subject, issuer *x509.Certificate, key *ecdsa.PrivateKey) *x509.Certificate {
	der, err := x509.CreateCertificate(rand.Reader, subject, issuer, key.Public(), s.authorityKey)
	require.NoError(s.t, err)
	issued, err := x509.ParseCertificate(der)
	require.NoError(s.t, err)
	return issued
}

func (s *Sigstore) newAuthority() *x509.Certificate {
	authority := template()
	// By this organization, gh chooses the checks that it applies to the public Sigstore.
	authority.Subject = pkix.Name{CommonName: "test", Organization: []string{"sigstore.dev"}}
	authority.IsCA, authority.BasicConstraintsValid, authority.KeyUsage = true, true, x509.KeyUsageCertSign
	return s.issue(authority, authority, s.authorityKey)
}

// certify issues what Fulcio would to a GitHub Actions job.
func (s *Sigstore) certify(key *ecdsa.PrivateKey, c Claim) []byte {
	repository := "https://github.com/" + c.Repository
	workflow, err := url.Parse(repository + "/.github/workflows/" + c.Workflow + "@" + c.Ref)
	require.NoError(s.t, err)
	leaf := template()
	leaf.URIs, leaf.KeyUsage, leaf.ExtKeyUsage = []*url.URL{workflow}, x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}
	extend := func(id asn1.ObjectIdentifier, value any, params string) {
		der, err := asn1.MarshalWithParams(value, params)
		require.NoError(s.t, err)
		leaf.ExtraExtensions = append(leaf.ExtraExtensions, pkix.Extension{Id: id, Value: der})
	}
	extend(certificate.OIDIssuerV2, cmp.Or(c.Issuer, provenance.Issuer), "utf8")
	extend(certificate.OIDBuildSignerURI, workflow.String(), "utf8")
	extend(certificate.OIDBuildConfigURI, workflow.String(), "utf8")
	extend(certificate.OIDSourceRepositoryURI, repository, "utf8")
	extend(certificate.OIDSourceRepositoryOwnerURI, repository[:strings.LastIndex(repository, "/")], "utf8")
	extend(certificate.OIDSourceRepositoryDigest, c.Commit, "utf8")
	extend(certificate.OIDSourceRepositoryRef, c.Ref, "utf8")
	if !c.NoSCT {
		extend(oidSCTList, s.timestampList(s.issue(leaf, s.authority, key).RawTBSCertificate), "")
	}
	return s.issue(leaf, s.authority, key).Raw
}

// timestampList is the log's receipt for a certificate, laid out as in RFC 6962, sections 3.2 and 3.3.
func (s *Sigstore) timestampList(unsigned []byte) []byte {
	sized := func(width int, data []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(data)))[4-width:], data...)
	}
	var (
		version, certificateTimestamp = []byte{0}, []byte{0}
		precertificate, noExtensions  = []byte{0, 1}, []byte{0, 0}
		sha256WithECDSA               = []byte{4, 3}
		now                           = binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli()))
	)
	signature := s.sign(s.certLog,
		slices.Concat(version, certificateTimestamp, now, precertificate, s.keyID(s.authorityKey), sized(3, unsigned), noExtensions))
	return sized(2, sized(2, slices.Concat(version, s.keyID(s.certLog), now, noExtensions, sha256WithECDSA, sized(2, signature))))
}
