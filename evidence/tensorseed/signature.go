package tensorseed

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"strings"
	"time"
)

// The headers of a signed exchange, in net/http's canonical case.
const (
	HeaderRequestID     = "X-Tensorseed-Request-Id"
	HeaderClaimSHA256   = "X-Tensorseed-Claim-Sha256"
	HeaderServedModel   = "X-Tensorseed-Served-Model"
	HeaderTimestamp     = "X-Tensorseed-Timestamp"
	HeaderBodySHA256    = "X-Tensorseed-Body-Sha256"
	HeaderSignature     = "X-Tensorseed-Signature"
	HeaderSignatureMode = "X-Tensorseed-Signature-Mode"
)

// modeTrailer is the signature mode of a stream, which is signed in its last line.
const modeTrailer = "sse-trailer"

// MaxBody is the largest request, and the largest response signed in its headers, in bytes.
const MaxBody = 64 << 20

const trailerMarker = ": ts.response-sig/1 "

// A Signature is a seller's word for one response (ts.response-sig/1). It
// covers neither the request's body, nor its path, nor the response's status.
type Signature struct {
	ClaimSHA256   string
	RequestID     string
	ServedModelID string
	Timestamp     string
	BodySHA256    string
	Value         string // Ed25519, in hex
}

func (s *Signature) message() []byte {
	return []byte("ts.response-sig/1\nclaim_sha256=" + s.ClaimSHA256 + "\nrequest_id=" + s.RequestID +
		"\nserved_model_id=" + s.ServedModelID + "\ntimestamp=" + s.Timestamp + "\nbody_sha256=" + s.BodySHA256 + "\n")
}

// Sign completes s for a body with the given SHA-256.
func (s *Signature) Sign(key ed25519.PrivateKey, bodySum []byte, now time.Time) {
	s.Timestamp, s.BodySHA256 = now.UTC().Format(time.RFC3339), hex.EncodeToString(bodySum)
	s.Value = hex.EncodeToString(ed25519.Sign(key, s.message()))
}

// SetHeaders writes s into h. Before [Signature.Sign] it announces a trailer instead.
func (s *Signature) SetHeaders(h http.Header) {
	h.Set(HeaderRequestID, s.RequestID)
	h.Set(HeaderClaimSHA256, s.ClaimSHA256)
	h.Set(HeaderServedModel, s.ServedModelID)
	if s.Value == "" {
		h.Set(HeaderSignatureMode, modeTrailer)
		return
	}
	h.Set(HeaderTimestamp, s.Timestamp)
	h.Set(HeaderBodySHA256, s.BodySHA256)
	h.Set(HeaderSignature, s.Value)
}

// Trailer returns the comment that ends a signed stream.
func (s *Signature) Trailer() string {
	return trailerMarker + "timestamp=" + s.Timestamp + " body_sha256=" + s.BodySHA256 + " signature=" + s.Value + "\n\n"
}

// IsSigned reports whether a response's headers hold any part of a signature, valid or not.
func IsSigned(h http.Header) bool {
	return len(h[HeaderSignature])+len(h[HeaderClaimSHA256])+len(h[HeaderBodySHA256]) > 0
}

// readHeaders returns what the headers say of the signature, and whether the rest is in a trailer.
func readHeaders(h http.Header) (s Signature, stream bool, err error) {
	stream = len(h[HeaderSignatureMode]) > 0
	if mode := strings.TrimSpace(h.Get(HeaderSignatureMode)); stream && mode != modeTrailer {
		return s, stream, refuse(MalformedHeader, "unknown signature mode %.80q", mode)
	}
	if !stream && !IsSigned(h) {
		return s, stream, refuse(Absent, "the response is not signed")
	}
	// Of repeated headers Tensorseed reads the last, but the first in a stream.
	get := func(name string) string {
		switch values := h[name]; {
		case len(values) == 0:
			if err == nil {
				err = refuse(MissingHeader, "the response has no %s header", name)
			}
			return ""
		case stream:
			return strings.TrimSpace(values[0])
		default:
			return strings.TrimSpace(values[len(values)-1])
		}
	}
	s.ClaimSHA256, s.RequestID, s.ServedModelID = get(HeaderClaimSHA256), get(HeaderRequestID), get(HeaderServedModel)
	if !stream {
		s.Timestamp, s.BodySHA256, s.Value = get(HeaderTimestamp), get(HeaderBodySHA256), get(HeaderSignature)
	}
	return s, stream, err
}

// readTrailer completes s from the end of a stream, and returns where in tail
// the trailer starts. Whole says that nothing came before tail.
func (s *Signature) readTrailer(tail []byte, whole bool) (int, error) {
	at := bytes.LastIndex(tail, []byte(trailerMarker))
	if at < 0 || at == 0 && !whole || at > 0 && tail[at-1] != '\n' {
		return 0, refuse(MissingHeader, "the stream has no signature trailer: it was cut short, or is unsigned")
	}
	line := strings.TrimRight(string(tail[at+len(trailerMarker):]), "\r\n")
	fields := map[string]*string{"timestamp": &s.Timestamp, "body_sha256": &s.BodySHA256, "signature": &s.Value}
	wellFormed := !strings.ContainsAny(line, "\r\n")
	for field := range strings.SplitSeq(line, " ") {
		key, value, ok := strings.Cut(field, "=")
		if wellFormed = wellFormed && ok && fields[key] != nil; wellFormed {
			*fields[key] = value
			delete(fields, key)
		}
	}
	if !wellFormed || len(fields) > 0 {
		return 0, refuse(MissingHeader, "the stream does not end in a whole signature trailer")
	}
	return at, nil
}

// NewRequestID returns an unpredictable request id.
func NewRequestID() string {
	var id [32]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// ValidRequestID reports whether id is 1 to 128 of A-Z, a-z, 0-9 and . _ ~ : -
func ValidRequestID(id string) bool {
	return id != "" && len(id) <= 128 && !strings.ContainsFunc(id, func(r rune) bool {
		return (r < '0' || r > ':') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && !strings.ContainsRune("._~-", r)
	})
}

func validModelID(id string) bool {
	return id != "" && len(id) <= 256 && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
}

// parseTime reads RFC 3339, which allows a lowercase t and z, to the whole second.
func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	return t.Truncate(time.Second), err
}
