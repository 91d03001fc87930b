package claims

import (
	"bytes"
	"encoding/json"
	"slices"
)

// onlyRespaced reports whether a body is as signed once what a relay may add
// without changing its meaning is taken out: keep-alive comments, CRLF, and
// white space in and around JSON. Such a reply breaks its signature, but
// contradicts nothing.
func onlyRespaced(body []byte, signed func([]byte) bool) bool {
	if json.Valid(body) {
		tight := compact(body)
		return slices.ContainsFunc([][]byte{tight, slices.Concat(tight, []byte("\n")), bytes.TrimLeft(body, " \t\r\n")}, signed)
	}
	return signed(plainStream(body, bytes.Clone)) || signed(plainStream(body, compact))
}

// compact returns anything but JSON as it is.
func compact(data []byte) []byte {
	var out bytes.Buffer
	if json.Compact(&out, data) != nil {
		return data
	}
	return out.Bytes()
}

// plainStream drops every comment but a signature, and passes each event's data through edit.
func plainStream(body []byte, edit func([]byte) []byte) (out []byte) {
	for line := range bytes.Lines(body) {
		line = bytes.TrimRight(line, "\r\n")
		switch data, isData := bytes.CutPrefix(line, []byte("data: ")); {
		case isData:
			line = append([]byte("data: "), edit(data)...)
		case len(line) == 0 && (len(out) == 0 || bytes.HasSuffix(out, []byte("\n\n"))):
			continue
		case bytes.ContainsRune(line, '\r'): // it ends a line too, so what follows is no comment
		case bytes.HasPrefix(line, []byte(":")) && !bytes.HasPrefix(line, []byte(": ts.response-sig/")):
			continue
		}
		out = append(append(out, line...), '\n')
	}
	return out
}
