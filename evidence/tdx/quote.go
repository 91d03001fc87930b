package tdx

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/google/go-tdx-guest/abi"
	"github.com/google/go-tdx-guest/pcs"
	pb "github.com/google/go-tdx-guest/proto/tdx"
	"google.golang.org/protobuf/proto"

	"github.com/llmverify/llm-verify/evidence/internal/eth"
)

// maxQuote is the largest quote that is read. Real ones have 5 to 8 KB.
const maxQuote = 64 << 10

// Sizes from Intel's DCAP quote format.
const (
	headerSize     = 48
	descriptorSize = 6   // version 5 only: the body's type and size
	body10Size     = 584 // TD report 1.0
	body15Size     = 648 // TD report 1.5 adds a second SVN and MRSERVICETD
)

// A Register is a measurement register. As text it is 96 hex digits.
type Register [48]byte

func (r Register) String() string { return hex.EncodeToString(r[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (r Register) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Register) UnmarshalText(text []byte) error {
	raw, err := eth.DecodeHex(string(text))
	if err != nil || len(raw) != len(r) {
		return fmt.Errorf("%.24q is not a register: want 96 hex digits", text)
	}
	*r = Register(raw)
	return nil
}

// A Quote is what a trust domain's hardware says about it. Nothing in it is
// known to be true until a [Verifier] has passed it.
type Quote struct {
	Version    int
	Debug      bool
	MRTD       Register
	MRConfigID Register
	RTMR       [4]Register
	ReportData [64]byte
	// FMSPC names the platform's family, and so the collateral that it needs.
	FMSPC string

	signed   []byte      // the header and body, as they were signed
	service  bool        // a service TD is bound to it
	v4       *pb.QuoteV4 // for version 5, the members that version 4 shares
	chain    []*x509.Certificate
	platform *pcs.PckExtensions
}

// parseQuote reads a TDX quote of version 4 or 5.
func parseQuote(raw []byte) (*Quote, error) {
	if len(raw) < abi.QuoteMinSize || len(raw) > maxQuote {
		return nil, fmt.Errorf("a TDX quote has %d to %d bytes, and this has %d", abi.QuoteMinSize, maxQuote, len(raw))
	}
	if tee := binary.LittleEndian.Uint32(raw[4:]); tee != abi.TeeTDX {
		return nil, fmt.Errorf("tee_type is %#x, not TDX (0x81)", tee)
	}
	q := &Quote{Version: int(binary.LittleEndian.Uint16(raw))}
	switch q.Version {
	case 4:
		q.signed = slices.Clone(raw[:headerSize+body10Size])
	case 5:
		kind, size := binary.LittleEndian.Uint16(raw[headerSize:]), binary.LittleEndian.Uint32(raw[headerSize+2:])
		if (kind != 2 || size != body10Size) && (kind != 3 || size != body15Size) {
			return nil, fmt.Errorf("a body of type %d and %d bytes is no TD report that is known", kind, size)
		}
		q.signed = slices.Clone(raw[:headerSize+descriptorSize+size])
		body := q.signed[headerSize+descriptorSize:]
		q.service = kind == 3 && Register(body[body15Size-len(Register{}):]) != Register{}
		// go-tdx-guest reads only version 4, whose other members are the same.
		raw = slices.Concat([]byte{4, 0}, raw[2:headerSize], body[:body10Size], raw[len(q.signed):])
	default:
		return nil, fmt.Errorf("quote version %d is not 4 or 5", q.Version)
	}
	if err := q.read(raw); err != nil {
		return nil, err
	}
	return q, nil
}

func (q *Quote) read(v4 []byte) (err error) {
	// go-tdx-guest slices by the lengths that a quote states, without checking them.
	defer func() {
		if recover() != nil {
			err = errors.New("a length inside the quote runs past its end")
		}
	}()
	parsed, err := abi.QuoteToProto(v4)
	if err != nil {
		return err
	}
	q.v4 = parsed.(*pb.QuoteV4)
	body := q.v4.GetTdQuoteBody()
	q.Debug = body.GetTdAttributes()[0]&1 != 0
	q.MRTD, q.MRConfigID = Register(body.GetMrTd()), Register(body.GetMrConfigId())
	for i := range q.RTMR {
		q.RTMR[i] = Register(body.GetRtmrs()[i])
	}
	q.ReportData = [64]byte(body.GetReportData())

	if q.chain, err = parseChain(q.enclave().GetPckCertificateChainData().GetPckCertChain()); err != nil {
		return err
	}
	if len(q.chain) != 3 {
		return fmt.Errorf("the quote holds %d certificates, not 3", len(q.chain))
	}
	if q.platform, err = pcs.PckCertificateExtensions(q.chain[0]); err != nil {
		return err
	}
	q.FMSPC = q.platform.FMSPC
	return nil
}

// enclave returns what the quoting enclave adds to vouch for the quote's key.
func (q *Quote) enclave() *pb.QEReportCertificationData {
	return q.v4.GetSignedData().GetCertificationData().GetQeReportCertificationData()
}

func parseChain(text []byte) (chain []*x509.Certificate, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		chain = append(chain, cert)
	}
	return chain, nil
}

// verifyV5 follows the signatures from the platform's certificate down to the
// body, which go-tdx-guest does only for version 4.
func (q *Quote) verifyV5() error {
	data, enclave := q.v4.GetSignedData(), q.enclave()
	report, err := abi.EnclaveReportToAbiBytes(enclave.GetQeReport())
	if err != nil {
		return err
	}
	if platform, ok := q.chain[0].PublicKey.(*ecdsa.PublicKey); !ok || !signedBy(platform, report, enclave.GetQeReportSignature()) {
		return errors.New("the platform did not sign the quoting enclave's report")
	}
	vouched := sha256.Sum256(slices.Concat(data.GetEcdsaAttestationKey(), enclave.GetQeAuthData().GetData()))
	if !bytes.Equal(enclave.GetQeReport().GetReportData(), append(vouched[:], make([]byte, 32)...)) {
		return errors.New("the quoting enclave's report is for another key")
	}
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), append([]byte{4}, data.GetEcdsaAttestationKey()...))
	if err != nil || !signedBy(key, q.signed, data.GetSignature()) {
		return errBodySignature
	}
	return nil
}

var errBodySignature = errors.New("the signature does not cover this header and body")

func signedBy(key *ecdsa.PublicKey, message, rs []byte) bool {
	sum := sha256.Sum256(message)
	return ecdsa.Verify(key, sum[:], new(big.Int).SetBytes(rs[:32]), new(big.Int).SetBytes(rs[32:]))
}

// SamePlatform reports whether two quotes come from one machine at one patch
// level, so that what collateral says of one holds for the other.
func (q *Quote) SamePlatform(other *Quote) bool {
	a, b := q.v4.GetTdQuoteBody(), other.v4.GetTdQuoteBody()
	return q.chain[0].Equal(other.chain[0]) && proto.Equal(q.enclave().GetQeReport(), other.enclave().GetQeReport()) &&
		bytes.Equal(a.GetTeeTcbSvn(), b.GetTeeTcbSvn()) && bytes.Equal(a.GetMrSeam(), b.GetMrSeam())
}

// IsQuote reports whether a CPU's report says that it is from TDX.
func IsQuote(raw []byte) bool {
	return len(raw) >= headerSize && binary.LittleEndian.Uint32(raw[4:]) == abi.TeeTDX
}
