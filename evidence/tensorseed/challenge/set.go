// Package challenge tests whether an endpoint behaves like one file of weights,
// by comparing its logprobs on secret prompts with those of a verified copy.
// Its files and decisions are Tensorseed's.
//
// Make a [Set] with [New] and [Set.Record], tighten it with [Set.Calibrate],
// publish its [Set.Commitment], and use it with [Set.Check]. The package sends
// nothing itself: each of those is handed a [Send].
package challenge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
)

const (
	setSchema = "ts.reference-logprobs/1"
	// formatVersion is the release of Tensorseed whose formats and rules these are.
	formatVersion = "0.3.1"
)

// MaxPrompts is Tensorseed's limit on the size of a set.
const MaxPrompts = 100_000

// A Set is a secret reference file (ts.reference-logprobs/1). Whoever has it
// can answer its prompts from a table.
type Set struct {
	Schema string `json:"schema"`
	Binding
	Generation  Generation   `json:"generation"`
	Salt        string       `json:"salt"`
	CreatedAt   string       `json:"created_at"`
	Hash        string       `json:"set_hash"`
	Calibration *Calibration `json:"calibration,omitempty"`
	Prompts     []Prompt     `json:"prompts"`
}

// A Binding is the public part of a set: which file was measured, and how.
type Binding struct {
	ManifestSHA256   string                `json:"manifest_sha256"`
	ManifestKey      string                `json:"manifest_key"`
	Repo             string                `json:"repo"`
	Revision         string                `json:"revision"`
	Entrypoint       tensorseed.Entrypoint `json:"entrypoint"`
	EntrypointSHA256 string                `json:"entrypoint_sha256,omitempty"`
	Sampling         Sampling              `json:"sampling"`
	Generator        Generator             `json:"generator"`
}

// Sampling holds the parameters of every request.
type Sampling struct {
	Temperature Float  `json:"temperature"`
	Seed        uint64 `json:"seed"`
	MaxTokens   int    `json:"max_tokens"`
	Logprobs    bool   `json:"logprobs"`
	TopLogprobs int    `json:"top_logprobs"`
}

// A Generator is what recorded the expected values.
type Generator struct {
	Tool              string                     `json:"tool"`
	TensorseedVersion string                     `json:"tensorseed_version"`
	Runtime           string                     `json:"runtime"`
	EngineVersion     string                     `json:"engine_version"`
	RequestExtra      map[string]json.RawMessage `json:"request_extra,omitempty"`
	Samples           int                        `json:"samples,omitempty"` // left out when 1
	Note              string                     `json:"note"`
}

// Generation says where the prompts came from.
type Generation struct {
	Method string `json:"method"`
	Seed   string `json:"seed,omitempty"`
	Count  int    `json:"count"`
}

// A Float is written as Tensorseed writes it, on which a set's hash depends.
type Float float64

// MarshalJSON implements [json.Marshaler].
func (f Float) MarshalJSON() ([]byte, error) { return canon.AppendFloat(nil, float64(f)), nil }

// Options are the choices in a new set. Zero values take Tensorseed's defaults, apart from Seed.
type Options struct {
	Runtime, EngineVersion string
	Seed                   uint64
	MaxTokens, TopLogprobs int
}

// New returns a set for w that has its prompts, and no expected values yet.
func New(w *tensorseed.Weights, prompts []Prompt, o Options, now time.Time) (*Set, error) {
	m := w.Manifest
	s := &Set{
		Schema: setSchema, Salt: tensorseed.NewRequestID(), CreatedAt: stamp(now), Prompts: slices.Clone(prompts),
		Generation: Generation{Method: "file", Count: len(prompts)},
		Binding: Binding{
			ManifestSHA256: m.SHA256, ManifestKey: m.Key, Repo: m.Repo.ID, Revision: m.Commit, Entrypoint: w.Entrypoint,
			Sampling: Sampling{Seed: o.Seed, MaxTokens: cmp.Or(o.MaxTokens, 1), Logprobs: true, TopLogprobs: cmp.Or(o.TopLogprobs, 5)},
			Generator: Generator{
				Tool: "llm-verify tensorseed reference-logprobs", TensorseedVersion: formatVersion,
				Runtime: cmp.Or(o.Runtime, w.Entrypoint.Runtime()), EngineVersion: cmp.Or(o.EngineVersion, "unknown"),
				Note: "Measured on one host. Other hosts differ a little.",
			},
		},
	}
	for _, f := range w.Files {
		if f.Path == w.Entrypoint.Path {
			s.EntrypointSHA256 = f.SHA256
		}
	}
	if s.Generator.Runtime == "llama-cpp" {
		s.Generator.RequestExtra = map[string]json.RawMessage{"cache_prompt": []byte("false")}
	}
	return s, s.validate()
}

func trimMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// Parse reads a set, and refuses one that no longer matches its hash.
func Parse(data []byte) (*Set, error) {
	s := new(Set)
	err := canon.Strict(trimMark(data), s)
	if s.Schema != setSchema && (err == nil || s.Schema != "") {
		return nil, fmt.Errorf("the schema is %.80q, not %s", s.Schema, setSchema)
	}
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("malformed %s: %w", setSchema, err)
	}
	stated := s.Hash
	if err := s.seal(); err != nil {
		return nil, err
	}
	if s.Hash != stated {
		return nil, fmt.Errorf("set_hash is %.80s but the contents hash to %s; the set was changed after it was written", stated, s.Hash)
	}
	return s, nil
}

func (s *Set) validate() error {
	switch p, c := s.Sampling, s.Calibration; {
	case !canon.IsHex(s.ManifestSHA256, 64) || !canon.IsHex(s.Salt, 64):
		return errors.New("manifest_sha256 and salt are 64 lowercase hex digits")
	case !s.Entrypoint.Valid() || s.Generator.Runtime != "llama-cpp" && s.Generator.Runtime != "vllm":
		return errors.New("the entrypoint is a gguf or a directory, and the runtime llama-cpp or vllm")
	case p.Temperature != 0 || !p.Logprobs:
		return errors.New("sampling needs temperature 0 and logprobs")
	case p.MaxTokens < 1 || p.MaxTokens > 64 || p.TopLogprobs < 1 || p.TopLogprobs > 20:
		return errors.New("max_tokens is 1 to 64, and top_logprobs 1 to 20")
	case c != nil && (c.Runs < 1 || c.Challenges < 1):
		return errors.New("the calibration has no runs")
	}
	return cmp.Or(s.Tolerance().Validate(), validatePrompts(s.Prompts))
}

// seal hashes the typed set, not the text it was read from, as Tensorseed does.
func (s *Set) seal() error {
	if i := slices.IndexFunc(s.Prompts, func(p Prompt) bool { return len(p.Expected) == 0 }); i >= 0 {
		return fmt.Errorf("prompt %q has no expected values", s.Prompts[i].ID)
	}
	body, err := canon.Marshal(s, "set_hash")
	s.Hash = canon.Hash(body)
	return err
}

// Marshal returns the set as its file holds it.
func (s *Set) Marshal() ([]byte, error) { return canon.Indent(s) }

// A Commitment is what may be published of a set before it is used.
type Commitment struct {
	Schema string `json:"schema"`
	Hash   string `json:"set_hash"`
	Binding
	GenerationMethod string     `json:"generation_method"`
	PromptCount      int        `json:"prompt_count"`
	CreatedAt        string     `json:"created_at"`
	Tolerance        *Tolerance `json:"tolerance,omitempty"`
}

// Commitment returns the set's ts.reference-logprobs-commitment/1 file.
func (s *Set) Commitment() ([]byte, error) {
	c := Commitment{"ts.reference-logprobs-commitment/1", s.Hash, s.Binding, s.Generation.Method, len(s.Prompts), s.CreatedAt, nil}
	if s.Calibration != nil {
		c.Tolerance = &s.Calibration.Tolerance
	}
	return canon.Indent(c)
}

// Matches returns an error unless the claim names the file that the set measured.
func (b *Binding) Matches(c *tensorseed.Claim) error {
	if c.Catalog.ManifestSHA256 != b.ManifestSHA256 || c.Entrypoint != b.Entrypoint {
		return fmt.Errorf("the claim is for %q of manifest %.12s, and the reference for %q of manifest %.12s",
			c.Entrypoint, c.Catalog.ManifestSHA256, b.Entrypoint, b.ManifestSHA256)
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
