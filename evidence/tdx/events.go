package tdx

import (
	"bytes"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
)

// RuntimeEvent is the type of the events that dstack extends RTMR3 with.
const RuntimeEvent = 0x08000001

// maxEvents is far above the forty or so that a boot logs.
const maxEvents = 4096

// An Event is one entry of a dstack event log.
type Event struct {
	Register int    `json:"imr"`
	Type     uint32 `json:"event_type"`
	Digest   string `json:"digest"`
	Name     string `json:"event"`
	Payload  string `json:"event_payload"` // hex
	Version  int    `json:"version,omitempty"`
}

// A Log lists what was measured, in order. In JSON it is an array, a string
// that holds one, or null.
type Log []Event

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Log) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if text == "" {
			return nil
		}
		data = []byte(text)
	}
	return json.Unmarshal(data, (*[]Event)(l))
}

// Replay returns the registers that the events lead to.
func (l Log) Replay() (registers [4]Register, err error) {
	if len(l) > maxEvents {
		return registers, fmt.Errorf("the log has %d events, and the limit is %d", len(l), maxEvents)
	}
	for i, e := range l {
		digest, err := e.digest()
		if err != nil {
			return registers, fmt.Errorf("event %d: %w", i+1, err)
		}
		r := &registers[e.Register]
		*r = sha512.Sum384(slices.Concat(r[:], digest[:]))
	}
	return registers, nil
}

// digest takes a boot event's digest as given. A runtime event's is always
// recomputed, since its name and payload are believed on the strength of it.
func (e Event) digest() (digest Register, err error) {
	switch {
	case e.Register < 0 || e.Register > 3:
		return digest, fmt.Errorf("there is no RTMR%d", e.Register)
	case e.Register < 3:
		err = digest.UnmarshalText([]byte(e.Digest))
		return digest, err
	case e.Type != RuntimeEvent:
		return digest, fmt.Errorf("type %#x does not belong in RTMR3", e.Type)
	case strings.Contains(e.Name, ":"):
		return digest, fmt.Errorf("the name %.40q holds the separator", e.Name)
	}
	payload, err := hex.DecodeString(e.Payload)
	if err != nil {
		return digest, err
	}
	switch e.Version {
	case 0, 1:
		return sha512.Sum384(slices.Concat(binary.LittleEndian.AppendUint32(nil, e.Type), []byte(":"+e.Name+":"), payload)), nil
	case 2:
		var name bytes.Buffer
		quoter := json.NewEncoder(&name)
		quoter.SetEscapeHTML(false)
		err = quoter.Encode(e.Name)
		return sha512.Sum384(fmt.Appendf(nil, `{"name":%s,"payload":"%x","type":%d}`, bytes.TrimSpace(name.Bytes()), payload, e.Type)), err
	}
	return digest, fmt.Errorf("version %d is unknown", e.Version)
}

// compose returns the compose hash that the boot measured. The application can
// log what it likes after boot-mr-done, so nothing after that counts.
func (l Log) compose() (string, error) {
	var hashes []string
	for _, e := range l {
		if e.Register != 3 {
			continue
		}
		if e.Name == "boot-mr-done" {
			break
		}
		if e.Name == "compose-hash" {
			hashes = append(hashes, strings.ToLower(e.Payload))
		}
	}
	if len(hashes) != 1 {
		return "", evidence.Reason("the boot logged %d compose-hash events, not one", len(hashes))
	}
	return hashes[0], nil
}
