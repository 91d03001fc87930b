package seal

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/veraison/go-cose"
)

// The first byte of a COSE_Sign1 structure, with its tag and without.
const (
	taggedSign1   = 0xd2
	untaggedSign1 = 0x84
)

// V2 is the second encoding: a COSE_Sign1 structure.
type V2 struct {
	Claims
	raw         []byte
	message     cose.Sign1Message
	decoded     []byte // the whole payload as canonical JSON, unknown claims included
	view        json.RawMessage
	keyID, leaf string
}

// Claims is the payload of a v2 receipt.
type Claims struct {
	V        int    `json:"v"`
	RID      string `json:"rid"`
	IssuedAt int64  `json:"iat"`
	Issuer   string `json:"iss"`
	Model    struct {
		ID string `json:"id"`
	} `json:"model"`
	Node struct {
		Provider string `json:"provider,omitempty"`
		QuoteRef string `json:"quote_ref,omitempty"`
	} `json:"node"`
	Request struct {
		Hash   string `json:"h"`
		Bucket string `json:"n_in_bucket"`
	} `json:"req"`
	Response struct {
		Hash     string `json:"h"`
		Chain    string `json:"chain,omitempty"`
		Bucket   string `json:"n_out_bucket"`
		Finish   string `json:"finish,omitempty"`
		Stream   bool   `json:"stream"`
		Complete bool   `json:"complete"`
	} `json:"resp"`
	Lane       string `json:"lane,omitempty"`
	Disclosure string `json:"disclosure,omitempty"`
	Credit     struct {
		Mode      string `json:"mode,omitempty"`
		CostUnits *int64 `json:"cost_units,omitempty"` // millionths of a dollar, rounded up
	} `json:"credit"`
}

func parseCOSE(raw []byte) (_ *V2, err error) {
	v := &V2{raw: raw}
	if bytes.HasPrefix(raw, []byte{untaggedSign1}) {
		raw = append([]byte{taggedSign1}, raw...)
	}
	if err := v.message.UnmarshalCBOR(raw); err != nil {
		return nil, fmt.Errorf("read the COSE receipt: %w", err)
	}
	if alg, err := v.message.Headers.Protected.Algorithm(); err != nil || alg != cose.AlgorithmEdDSA {
		return nil, errors.New("the COSE receipt's algorithm is not EdDSA")
	}
	kid, _ := v.message.Headers.Protected[cose.HeaderLabelKeyID].([]byte)
	v.keyID = hex.EncodeToString(kid)
	if v.decoded, err = v.decode(); err != nil {
		return nil, fmt.Errorf("read the COSE receipt's claims: %w", err)
	}
	if v.V != 2 {
		return nil, fmt.Errorf("the COSE receipt has version %d, not 2", v.V)
	}
	return v, nil
}

func (v *V2) decode() ([]byte, error) {
	mode, err := cbor.DecOptions{DupMapKey: cbor.DupMapKeyEnforcedAPF, DefaultMapType: reflect.TypeFor[map[string]any]()}.DecMode()
	if err != nil {
		return nil, err
	}
	var claims any
	if err := mode.Unmarshal(v.message.Payload, &claims); err != nil {
		return nil, err
	}
	view, err := json.Marshal(claims)
	if err != nil {
		return nil, err
	}
	return decodeCanonical(view, &v.Claims)
}

func (v *V2) signedBy(key ed25519.PublicKey) bool {
	verifier, err := cose.NewVerifier(cose.AlgorithmEdDSA, key)
	return err == nil && v.message.Verify(nil, verifier) == nil
}

// SignV2 returns the envelope of a v2 receipt, which goes in a v1 envelope's V2.
func SignV2(key ed25519.PrivateKey, claims Claims) (*Envelope, error) {
	mode, err := cbor.CoreDetEncOptions().EncMode()
	if err != nil {
		return nil, err
	}
	payload, err := mode.Marshal(claims)
	if err != nil {
		return nil, err
	}
	signer, err := cose.NewSigner(cose.AlgorithmEdDSA, key)
	if err != nil {
		return nil, err
	}
	kid, _ := hex.DecodeString(Key{Public: key.Public().(ed25519.PublicKey)}.ID())
	headers := cose.Headers{Protected: cose.ProtectedHeader{cose.HeaderLabelAlgorithm: cose.AlgorithmEdDSA, cose.HeaderLabelKeyID: kid}}
	raw, err := cose.Sign1(nil, signer, headers, payload, nil)
	if err != nil {
		return nil, err
	}
	view, err := json.Marshal(claims)
	return &Envelope{Alg: "EdDSA", COSE: base64.StdEncoding.EncodeToString(raw), Claims: view, Leaf: leafOf(raw).String()}, err
}

// A Bucket holds the counts from Low up to, and not including, High.
type Bucket struct{ Low, High int64 }

// BucketOf returns the power-of-two bucket of a count.
func BucketOf(n int64) Bucket {
	if n <= 0 {
		return Bucket{0, 1}
	}
	low := int64(1) << (bits.Len64(uint64(n)) - 1)
	return Bucket{low, 2 * low}
}

func parseBucket(text string) (Bucket, bool) {
	low, _, _ := strings.Cut(text, "-")
	n, err := strconv.ParseInt(low, 10, 62)
	return BucketOf(n), err == nil && BucketOf(n).Claim() == text
}

// Holds reports whether n is in the bucket.
func (b Bucket) Holds(n int64) bool { return b.Low <= n && n < b.High }

// Claim spells the bucket as a receipt does.
func (b Bucket) Claim() string {
	if b.Low == 0 {
		return "0"
	}
	return fmt.Sprintf("%d-%d", b.Low, b.High)
}

// String gives the least and the greatest count, or the only one.
func (b Bucket) String() string {
	if b.High == b.Low+1 {
		return strconv.FormatInt(b.Low, 10)
	}
	return fmt.Sprintf("%d to %d", b.Low, b.High-1)
}
