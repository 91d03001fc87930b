package runner

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// A lane is a target with what has been learnt about it.
type lane struct {
	Target

	mu      sync.Mutex
	manners probes.Manners
	// accepted holds the parameters that have been in a request that succeeded.
	accepted map[wire.Param]bool
	// surplus is the most input that the lane has reported beyond our own
	// upper estimate: a hidden prompt is reserved for once it has been seen.
	surplus int64

	// signs says that the lane signs its replies, so that a request id binds each to its request.
	signs atomic.Bool
}

func newLane(t Target, to probes.Target, sofar *probes.Transcript) *lane {
	l := &lane{Target: t, accepted: map[wire.Param]bool{}}
	if t.Reasons {
		l.manners.Room = FirstRoom
	}
	for _, x := range sofar.Exchanges {
		if x.To == to && x.Accepted() {
			l.manners = merge(l.manners, x.Last().Adapted)
			l.noteSigning(x.Last())
		}
	}
	return l
}

func (l *lane) noteSigning(a *probes.Attempt) {
	if tensorseed.IsSigned(a.Header) {
		l.signs.Store(true)
	}
}

// A call is a step made ready for one attempt.
type call struct {
	dialect     wire.Dialect
	method, url string
	header      http.Header
	body        []byte
	// request is the completion as adapted; it is zero for other steps.
	request wire.Request
	adapted probes.Manners
	// input is an upper estimate of the prompt's tokens.
	input int64
	// handshake keeps the certificate.
	handshake bool
}

func (l *lane) prepare(step *probes.Step, guess probes.Manners) (*call, error) {
	c := &call{dialect: l.Endpoint.Dialect, method: http.MethodPost, header: http.Header{}, body: []byte(step.Body), handshake: step.Handshake}
	var err error
	switch {
	case step.Request != nil && step.Body != "":
		c.request, c.input = *step.Request, inputBound(step.Request)
		c.url, err = onHost(l.Endpoint.String(), step.Path)
	case step.Request != nil:
		c.request, c.adapted = l.adapt(step, guess)
		c.url = l.Endpoint.URL(wire.Generate, c.request.Model, c.request.Stream)
		c.body, err = l.encode(&c.request)
		c.input = inputBound(&c.request)
	case step.Path != "":
		c.url, err = onHost(l.Endpoint.String(), step.Path)
	default:
		c.url = l.Endpoint.URL(step.Route, l.Model, false)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare step %s: %w", step.ID, err)
	}
	if len(c.body) == 0 {
		c.method = http.MethodGet
	} else {
		c.header.Set("Content-Type", "application/json")
	}
	if l.Endpoint.Dialect == wire.Anthropic {
		c.header.Set(versionHeader, wire.AnthropicVersion)
	}
	if !step.Anonymous {
		l.Endpoint.Authorize(c.header, l.Key)
	}
	for name, values := range l.Header {
		if !step.Anonymous || !secretHeader(name) {
			c.header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if step.Identified || l.signs.Load() {
		c.header.Set(tensorseed.HeaderRequestID, tensorseed.NewRequestID())
	}
	if step.Unversioned {
		c.header.Del(versionHeader)
	}
	return c, nil
}

const versionHeader = "Anthropic-Version"

func (l *lane) encode(r *wire.Request) ([]byte, error) {
	body, err := wire.EncodeRequest(l.Endpoint.Dialect, r)
	if err != nil || len(l.Body) == 0 {
		return body, err
	}
	var own map[string]json.RawMessage
	if err := json.Unmarshal(body, &own); err != nil {
		return nil, err
	}
	// A step's own fields win: replacing its limit or prompt would make the lane look guilty.
	fields := maps.Clone(l.Body)
	maps.Copy(fields, own)
	return json.Marshal(fields)
}

// onHost resolves a path against the target's address, and never leaves its host.
func onHost(address, path string) (string, error) {
	base, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	ref, err := url.Parse(path)
	if err != nil {
		return "", err
	}
	u := url.URL{Scheme: base.Scheme, Host: base.Host, Path: ref.Path, RawPath: ref.RawPath, RawQuery: ref.RawQuery}
	return u.String(), nil
}

// Allowances for input that is not text, each above the dearest vendor's figure.
const (
	templateTokens = 100
	toolsTokens    = 850
	imageTokens    = 8600 // one tile of gpt-4o-mini
)

// InputBound returns the most input that a text of so many estimated tokens is
// reported as. The densest tokenizers seen give half as many again.
func InputBound(text int) int {
	if text == 0 {
		return 0
	}
	return templateTokens + text*3/2
}

// inputBound estimates a prompt from above.
func inputBound(r *wire.Request) int64 {
	text, fixed := meter.EstimateText(r.System), int64(0)
	var add func([]wire.Part)
	add = func(parts []wire.Part) {
		for _, p := range parts {
			text += meter.EstimateText(p.Text)
			if p.Image != nil {
				fixed += imageTokens
			}
			if p.ToolResult != nil {
				add(p.ToolResult.Parts)
			}
		}
	}
	for _, m := range r.Messages {
		add(m.Parts)
	}
	for _, t := range r.Tools {
		text += meter.EstimateText(t.Description) + meter.EstimateText(string(t.Parameters))
	}
	if r.Format != nil {
		text += meter.EstimateText(string(r.Format.Schema))
	}
	if len(r.Tools) > 0 || r.Format != nil {
		fixed += toolsTokens
	}
	return fixed + int64(InputBound(int(text)+1))
}

// worstSpend is what a call could cost if the lane keeps to the limit.
func (l *lane) worstSpend(c *call) *probes.Spend {
	if c.input == 0 {
		return new(Price(l.Rates, 1, meter.Usage{}))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	u := meter.Usage{Input: c.input + l.surplus, Output: int64(c.request.MaxTokens)}
	if c.request.SystemCache {
		u.Input, u.CacheWrite = 0, u.Input
	}
	return new(Price(l.Rates, 1, u))
}

// actualSpend is what the lane reported. A request that it took and gave no
// usage for is counted at its worst, since it may have been billed.
func (l *lane) actualSpend(c *call, a *probes.Attempt, reply *wire.Reply) probes.Spend {
	taken := a.Status/100 == 2 || slices.Contains([]probes.Failure{probes.TimedOut, probes.Cancelled}, a.Failure)
	u, reported := meter.ReadUsage(reply)
	switch {
	case c.input == 0 || !taken:
		return Price(l.Rates, 1, meter.Usage{})
	case !reported || a.Failure != "":
		return *l.worstSpend(c)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.surplus = max(l.surplus, u.Prompt()-c.input)
	return Price(l.Rates, 1, u)
}
