package tensorseed

import "net/http"

// VerifyHash verifies a response of which only the body's hash is known, and returns the signed message.
func VerifyHash(v *Verifier, header http.Header, sum []byte, want Expect) ([]byte, error) {
	s, _, err := readHeaders(header)
	if err == nil {
		_, err = v.verify(&s, sum, want)
	}
	return s.message(), err
}
