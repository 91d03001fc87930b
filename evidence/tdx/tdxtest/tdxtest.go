// Package tdxtest imitates a TDX machine and Intel's certificate authority, for
// tests. Its quotes verify only under its own root.
package tdxtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/google/go-tdx-guest/pcs"

	"github.com/llmverify/llm-verify/evidence/tdx"
)

// AppCompose is the compose file of every new Machine.
const AppCompose = `{"docker_compose_file":"services:\n  model:\n    image: model@sha256:` +
	`2222222222222222222222222222222222222222222222222222222222222222\n"}`

// A Machine makes quotes. Change its fields to make bad ones.
type Machine struct {
	Image    tdx.Image
	Software tdx.Software
	Debug    bool
	Version  int // 4 or 5
	// Status and Revoked are what the collateral says of the platform.
	Status  tdx.Status
	Revoked bool

	now                    time.Time
	root, ca, pck, signing authority
	quoteKey               *ecdsa.PrivateKey
}

type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// New returns a healthy machine whose collateral is valid for a month from now.
func New(now time.Time) *Machine {
	m := &Machine{
		Image:   tdx.Image{Name: "test", MRTD: tdx.Register{1}, RTMR0: tdx.Register{2}, RTMR1: tdx.Register{3}, RTMR2: tdx.Register{4}},
		Version: 4, Status: tdx.UpToDate,
		now: now.UTC(), quoteKey: newKey(),
	}
	m.Boot(AppCompose)
	m.root = m.issue(1, "Intel SGX Root CA", nil)
	m.ca = m.issue(2, "Intel SGX PCK Platform CA", &m.root)
	m.signing = m.issue(3, "Intel SGX TCB Signing", &m.root)
	m.pck = m.issue(4, "Intel SGX PCK Certificate", &m.ca)
	return m
}

// Boot measures a compose file.
func (m *Machine) Boot(appCompose string) {
	m.Software = tdx.Software{AppCompose: appCompose, Log: tdx.Log{
		{Register: 3, Type: tdx.RuntimeEvent, Name: "compose-hash", Payload: fmt.Sprintf("%x", sha256.Sum256([]byte(appCompose)))},
		{Register: 3, Type: tdx.RuntimeEvent, Name: "boot-mr-done"},
	}}
}

// Verifier returns a verifier that trusts and allows the machine as it is now.
func (m *Machine) Verifier() tdx.Verifier {
	return tdx.Verifier{Now: m.now, Collateral: m.Collateral().Source(), Policy: tdx.Policy{
		Root:     fmt.Sprintf("%x", sha256.Sum256(m.root.cert.Raw)),
		Images:   []tdx.Image{m.Image},
		Composes: []string{m.Software.Log[0].Payload},
	}}
}

// Quote returns a quote over reportData.
func (m *Machine) Quote(reportData [64]byte) []byte {
	le := binary.LittleEndian
	header, body := make([]byte, 48), make([]byte, 584)
	header[0], header[2], header[4] = byte(m.Version), 2, 0x81
	if m.Debug {
		body[120] = 1
	}
	rtmr3 := must(m.Software.Log.Replay())[3]
	copy(body[136:], m.Image.MRTD[:])
	if compose := m.Software.Log[0].Payload; compose != "" {
		copy(body[184:], must(hex.DecodeString("01"+compose)))
	}
	copy(body[328:], slices.Concat(m.Image.RTMR0[:], m.Image.RTMR1[:], m.Image.RTMR2[:], rtmr3[:], reportData[:]))
	if m.Version == 5 {
		header = le.AppendUint32(le.AppendUint16(header, 3), 648)
		body = append(body, make([]byte, 64)...)
	}
	signed := slices.Concat(header, body)

	public, report := must(m.quoteKey.PublicKey.Bytes())[1:], make([]byte, 384)
	vouched := sha256.Sum256(public)
	copy(report[320:], vouched[:])
	sized := func(data []byte) []byte { return append(le.AppendUint32(nil, uint32(len(data))), data...) }
	enclave := slices.Concat(report, sign(m.pck.key, report), []byte{0, 0, 5, 0}, sized([]byte(chain(m.pck, m.ca, m.root))))
	return slices.Concat(signed, sized(slices.Concat(sign(m.quoteKey, signed), public, []byte{6, 0}, sized(enclave))))
}

// Collateral returns what the authority says about the machine.
func (m *Machine) Collateral() *tdx.Collateral {
	from, until := m.now.Add(-time.Hour), m.now.AddDate(0, 1, 0)
	dates := fmt.Sprintf(`"issueDate":%q,"nextUpdate":%q`, from.Format(time.RFC3339), until.Format(time.RFC3339))
	zeros := func(n int) string { return strings.Repeat("00", n) }
	svns := "[" + strings.Repeat(`{"svn":0},`, 15) + `{"svn":0}]`
	tcb := fmt.Sprintf(`{"id":"TDX","version":3,%s,"fmspc":"ABCDEF000000","pceId":"0000",`+
		`"tdxModule":{"mrsigner":%q,"attributes":%q,"attributesMask":"FFFFFFFFFFFFFFFF"},`+
		`"tcbLevels":[{"tcb":{"sgxtcbcomponents":%s,"pcesvn":0,"tdxtcbcomponents":%[4]s},"tcbStatus":%q}]}`,
		dates, zeros(48), zeros(8), svns, m.Status)
	enclave := fmt.Sprintf(`{"id":"TD_QE","version":2,%s,"miscselect":"00000000","miscselectMask":"FFFFFFFF",`+
		`"attributes":%q,"attributesMask":%[2]q,"mrsigner":%q,"isvprodid":0,"tcbLevels":[{"tcb":{"isvsvn":0},"tcbStatus":"UpToDate"}]}`,
		dates, zeros(16), zeros(32))
	crl := func(issuer authority, revoked bool) string {
		list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: from, NextUpdate: until}
		if revoked {
			list.RevokedCertificateEntries = []x509.RevocationListEntry{{SerialNumber: m.pck.cert.SerialNumber, RevocationTime: from}}
		}
		return hex.EncodeToString(must(x509.CreateRevocationList(rand.Reader, list, issuer.cert, issuer.key)))
	}
	return &tdx.Collateral{
		RootCACRL: crl(m.root, false), PCKCRL: crl(m.ca, m.Revoked), PCKCRLIssuerChain: chain(m.ca, m.root),
		TCBInfo: tcb, TCBInfoSignature: hex.EncodeToString(sign(m.signing.key, []byte(tcb))), TCBInfoIssuerChain: chain(m.signing, m.root),
		QEIdentity: enclave, QEIdentitySignature: hex.EncodeToString(sign(m.signing.key, []byte(enclave))), QEIdentityIssuerChain: chain(m.signing, m.root),
	}
}

func (m *Machine) issue(serial int64, name string, parent *authority) authority {
	a := authority{key: newKey(), cert: &x509.Certificate{
		SerialNumber: big.NewInt(serial), Subject: pkix.Name{CommonName: name}, SubjectKeyId: []byte{byte(serial)},
		NotBefore: m.now.AddDate(-1, 0, 0), NotAfter: m.now.AddDate(5, 0, 0),
		BasicConstraintsValid: true, IsCA: strings.HasSuffix(name, "CA"), KeyUsage: x509.KeyUsageDigitalSignature,
		CRLDistributionPoints: []string{"https://crl.invalid/"},
	}}
	if a.cert.IsCA {
		a.cert.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	} else {
		a.cert.ExtraExtensions = []pkix.Extension{{Id: pcs.OidSgxExtension, Value: platformExtension()}}
	}
	if parent == nil {
		parent = &a
	}
	a.cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, a.cert, parent.cert, &a.key.PublicKey, parent.key))))
	return a
}

func platformExtension() []byte {
	type member = pkix.AttributeTypeAndValue
	tcb := []member{{Type: pcs.OidCPUSvn, Value: make([]byte, 16)}}
	for i := range 17 {
		tcb = append(tcb, member{Type: append(slices.Clone(pcs.OidTCB), i+1), Value: 0})
	}
	return must(asn1.Marshal([]member{
		{Type: pcs.OidPPID, Value: make([]byte, 16)},
		{Type: pcs.OidTCB, Value: tcb},
		{Type: pcs.OidPCEID, Value: []byte{0, 0}},
		{Type: pcs.OidFMSPC, Value: []byte{0xab, 0xcd, 0xef, 0, 0, 0}},
	}))
}

func chain(links ...authority) string {
	var text []byte
	for _, link := range links {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: link.cert.Raw})...)
	}
	return string(text)
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func sign(key *ecdsa.PrivateKey, message []byte) []byte {
	sum := sha256.Sum256(message)
	r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
	return append(must(r, err).FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
