package tensorseed

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

// How far a response's timestamp may lie from the time at which it was received.
const (
	DefaultMaxSkew = 300 * time.Second
	LongestMaxSkew = 7 * 24 * time.Hour
)

// A Label says why a response was refused.
type Label string

// Tensorseed's labels, in the order in which they are tested.
const (
	URLMismatch       Label = "url_mismatch"
	Absent            Label = "absent"
	MissingHeader     Label = "missing_header"
	MalformedHeader   Label = "malformed_header"
	ClaimMismatch     Label = "claim_mismatch"
	ModelMismatch     Label = "model_mismatch"
	RequestIDMismatch Label = "request_id_mismatch"
	TimestampSkew     Label = "timestamp_skew"
	BodyHashMismatch  Label = "body_hash_mismatch"
	BadSignature      Label = "bad_signature"
	ClaimExpired      Label = "claim_expired"
	ClaimRevoked      Label = "claim_revoked"
)

// Replayed is our own label, for a valid response that a [Transport] has already accepted.
const Replayed Label = "replayed"

// A Refusal is the error for a response that does not verify.
type Refusal struct {
	Label  Label
	Detail string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s (%s)", r.Detail, r.Label) }

func refuse(label Label, format string, args ...any) error {
	return &Refusal{label, fmt.Sprintf(format, args...)}
}

// LabelOf returns the label of a [Refusal], and "" for any other error.
func LabelOf(err error) Label {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Label
	}
	return ""
}

// A Verifier checks responses against one claim. Goroutines may share it.
type Verifier struct {
	claim      *Claim
	key        ed25519.PublicKey
	revocation atomic.Pointer[Revocation]
}

// NewVerifier returns a verifier for a claim from [ParseClaim] or [CheckClaim].
func NewVerifier(claim *Claim, lists ...*RevocationList) *Verifier {
	v := &Verifier{claim: claim, key: claim.publicKey()}
	v.Revoke(lists...)
	return v
}

// Claim returns the claim that responses must name.
func (v *Verifier) Claim() *Claim { return v.claim }

// Revoke applies whatever the lists say of the claim. Call it with each newly
// fetched list: a later list never undoes an earlier one.
func (v *Verifier) Revoke(lists ...*RevocationList) {
	found, _ := Revocations{Lists: lists}.find(v.claim)
	for {
		if old := v.revocation.Load(); v.revocation.CompareAndSwap(old, earlier(old, found)) {
			return
		}
	}
}

// Expect is what the caller knows of an exchange. An empty string is not compared.
type Expect struct {
	RequestID string
	Model     string // the model that was asked for
	URL       string // where the request went
	// At is when the response was received. Expiry and revocation are judged by
	// the signed time instead, so a stored response stays verifiable.
	At      time.Time
	MaxSkew time.Duration // DefaultMaxSkew if zero
}

// Verify checks a whole response, streamed or not, given its exact bytes.
// Every error is a [Refusal].
func (v *Verifier) Verify(header http.Header, body []byte, want Expect) (*Signature, error) {
	return v.VerifyFrom(header, bytes.NewReader(body), want)
}

// VerifyFrom is [Verifier.Verify] in constant memory. An error that is not a
// [Refusal] is the reader's.
func (v *Verifier) VerifyFrom(header http.Header, body io.Reader, want Expect) (*Signature, error) {
	if want.URL != "" {
		if err := v.claim.covers(want.URL); err != nil {
			return nil, refuse(URLMismatch, "%v", err)
		}
	}
	s, stream, err := readHeaders(header)
	if err != nil {
		return nil, err
	}
	if stream {
		d := newStreamDigest()
		if _, err := io.Copy(d, body); err != nil {
			return nil, err
		}
		return v.verifyStream(&s, d, want)
	}
	h := sha256.New()
	if _, err := io.Copy(h, body); err != nil {
		return nil, err
	}
	return v.verify(&s, h.Sum(nil), want)
}

func (v *Verifier) verifyStream(s *Signature, d *streamDigest, want Expect) (*Signature, error) {
	skip := max(0, len(d.tail)-trailerWindow)
	at, err := s.readTrailer(d.tail[skip:], skip == 0 && !d.spilled)
	if err != nil {
		return nil, err
	}
	d.hash.Write(d.tail[:skip+at])
	return v.verify(s, d.hash.Sum(nil), want)
}

// bind checks the fields that a stream gives before its first byte.
func (v *Verifier) bind(s *Signature, want Expect) error {
	switch {
	case !canon.IsHex(s.ClaimSHA256, 64) || !ValidRequestID(s.RequestID) || !validModelID(s.ServedModelID):
		return refuse(MalformedHeader, "the claim hash, request id or served model is malformed")
	case s.ClaimSHA256 != v.claim.SHA256:
		return refuse(ClaimMismatch, "the response names claim %s, not %s", s.ClaimSHA256, v.claim.SHA256)
	case s.ServedModelID != v.claim.ServedModelID || want.Model != "" && s.ServedModelID != want.Model:
		return refuse(ModelMismatch, "served model %q is not the claimed or requested model", s.ServedModelID)
	case want.RequestID != "" && s.RequestID != want.RequestID:
		return refuse(RequestIDMismatch, "the response answers request %s, not %s", s.RequestID, want.RequestID)
	}
	return nil
}

func (v *Verifier) verify(s *Signature, bodySum []byte, want Expect) (*Signature, error) {
	if !canon.IsHex(s.BodySHA256, 64) || !canon.IsHex(s.Value, 2*ed25519.SignatureSize) {
		return nil, refuse(MalformedHeader, "the body hash or the signature is not lowercase hex of the right length")
	}
	if err := v.bind(s, want); err != nil {
		return nil, err
	}
	signed, err := parseTime(s.Timestamp)
	if err != nil {
		return nil, refuse(MalformedHeader, "the timestamp is not an RFC 3339 time")
	}
	window := cmp.Or(want.MaxSkew, DefaultMaxSkew)
	if skew := signed.Sub(want.At.Truncate(time.Second)).Abs(); skew > window {
		return nil, refuse(TimestampSkew, "signed at %s, which is %.0f s from %s; the window is %.0f s",
			s.Timestamp, skew.Seconds(), want.At.UTC().Format(time.RFC3339), window.Seconds())
	}
	if hex.EncodeToString(bodySum) != s.BodySHA256 {
		return nil, refuse(BodyHashMismatch, "the body does not match the signed body hash")
	}
	if sig, _ := hex.DecodeString(s.Value); !ed25519.Verify(v.key, s.message(), sig) {
		return nil, refuse(BadSignature, "the signature does not verify with the claim's response key")
	}
	if v.claim.Expired(signed) {
		return nil, refuse(ClaimExpired, "signed at %s, after the claim expired at %s", s.Timestamp, v.claim.ExpiresAt)
	}
	if r := v.revocation.Load(); r.inEffect(signed) {
		return nil, refuse(ClaimRevoked, "signed at %s under a claim revoked at %s (%s)", s.Timestamp, r.RevokedAt, r.Reason)
	}
	return s, nil
}

// trailerWindow is how near the end of a stream its trailer must start. A
// trailer has about 270 bytes, and only line ends may follow it.
const trailerWindow = 1024

// A streamDigest hashes a stream of any length in constant memory, keeping back
// the bytes that may yet turn out to be the trailer.
type streamDigest struct {
	hash    hash.Hash
	tail    []byte
	spilled bool // some bytes have left tail
}

func newStreamDigest() *streamDigest {
	return &streamDigest{hash: sha256.New(), tail: make([]byte, 0, 2*trailerWindow)}
}

func (d *streamDigest) write(p []byte) {
	if total := len(d.tail) + len(p); total > cap(d.tail) {
		fromTail := min(total-trailerWindow, len(d.tail))
		fromP := total - trailerWindow - fromTail
		d.hash.Write(d.tail[:fromTail])
		d.hash.Write(p[:fromP])
		d.tail, p, d.spilled = append(d.tail[:0], d.tail[fromTail:]...), p[fromP:], true
	}
	d.tail = append(d.tail, p...)
}

func (d *streamDigest) Write(p []byte) (int, error) {
	d.write(p)
	return len(p), nil
}
