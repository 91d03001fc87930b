package weights

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A State is how a bound digest was produced. It is coarser than a [Tier], and signed.
type State uint8

// The states.
const (
	Measured     State = 1
	Pinned       State = 2
	Unverifiable State = 3
)

// A BoundModel is one entry of the list that a confidential node puts in its quote.
type BoundModel struct {
	ID     string `json:"model_id"`
	Source string `json:"source"`
	Digest Digest `json:"weights_digest"`
	State  State  `json:"weights_state"`
}

// UnmarshalJSON refuses what Go's decoder would let by: a member that is
// missing, null, or spelt in another case.
func (m *BoundModel) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	var state float64
	for _, member := range []struct {
		name string
		into any
	}{{"model_id", &m.ID}, {"source", &m.Source}, {"weights_digest", &m.Digest}, {"weights_state", &state}} {
		if raw := members[member.name]; string(raw) == "null" || json.Unmarshal(raw, member.into) != nil {
			return fmt.Errorf("an entry's %s is missing or of the wrong type", member.name)
		}
	}
	if state != 1 && state != 2 && state != 3 {
		return fmt.Errorf("the state %v is not 1, 2 or 3", state)
	}
	m.State = State(state)
	return nil
}

// A Posture says where a confidential node's prompts go.
type Posture struct {
	PlaintextTerminates string `json:"plaintext_terminates"`
	UpstreamBaseURL     string `json:"upstream_base_url,omitempty"`
	ZeroRetention       bool   `json:"zero_retention,omitempty"`
	UpstreamAttested    bool   `json:"upstream_attested,omitempty"`
}

// A Binding is all that a confidential node's report data commits to.
type Binding struct {
	NodeKey            string
	OperatorID, NodeID uint64
	Models             []BoundModel
	Posture            *Posture
	Nonce              [32]byte
}

// ReportData returns what the node's quote must hold.
func (b *Binding) ReportData() (data [64]byte, err error) {
	models, err := hashModels(b.Models)
	if err != nil {
		return data, err
	}
	key := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(b.NodeKey), b.OperatorID))
	aux := hashAux(b.NodeID, models, hashPosture(b.Posture), b.Nonce)
	return [64]byte(slices.Concat(key[:], aux[:])), nil
}

func hashAux(node uint64, models, posture, nonce [32]byte) [32]byte {
	return sha256.Sum256(slices.Concat(binary.BigEndian.AppendUint64([]byte("zs-aux-v2\x00"), node), models[:], posture[:], nonce[:]))
}

func appendPrefixed(out []byte, texts ...string) []byte {
	for _, text := range texts {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
	}
	return out
}

func hashModels(models []BoundModel) (sum [32]byte, err error) {
	models = slices.SortedFunc(slices.Values(models), func(a, b BoundModel) int { return strings.Compare(a.ID, b.ID) })
	out := binary.BigEndian.AppendUint32([]byte("zs-happ-v1\x00"), uint32(len(models)))
	for i, m := range models {
		switch {
		case m.ID == "":
			return sum, errors.New("an entry has an empty model id")
		case i > 0 && m.ID == models[i-1].ID:
			return sum, fmt.Errorf("the model id %.60q is a duplicate", m.ID)
		case (m.State == Unverifiable) != (m.Digest == ""):
			return sum, fmt.Errorf("the state and digest of %.60q disagree", m.ID)
		}
		out = append(appendPrefixed(out, m.ID, m.Source, string(m.Digest)), byte(m.State))
	}
	return sha256.Sum256(out), nil
}

func hashPosture(p *Posture) [32]byte {
	flag := func(set bool) byte {
		if set {
			return 1
		}
		return 0
	}
	out := append([]byte("zs-posture-v1\x00"), flag(p != nil))
	if p != nil {
		out = append(appendPrefixed(out, p.PlaintextTerminates, p.UpstreamBaseURL), flag(p.ZeroRetention), flag(p.UpstreamAttested))
	}
	return sha256.Sum256(out)
}
