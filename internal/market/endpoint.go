package market

import (
	"cmp"
	"errors"
	"maps"
	"net/http"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/wire"
)

// An Endpoint is an address with its credentials. It is stored encrypted, and never returned.
type Endpoint struct {
	URL     string            `json:"url" minLength:"1" maxLength:"2048"`
	Key     string            `json:"key,omitempty" maxLength:"8192"`
	Headers map[string]string `json:"headers,omitempty" maxProperties:"32"`
	Model   string            `json:"model,omitempty" maxLength:"256" doc:"The name to ask for, if it is not the name sold."`
	// Protocol is inferred if it is empty.
	Protocol string `json:"protocol,omitempty" enum:"openai,responses,anthropic,gemini"`
}

func (e *Endpoint) lane(model string) llmverify.Lane {
	l := llmverify.Lane{URL: e.URL, Key: e.Key, Model: cmp.Or(e.Model, model), Header: http.Header{}}
	l.Protocol, _ = wire.ParseDialect(e.Protocol) // none is inferred
	for name, value := range e.Headers {
		l.Header.Set(name, value)
	}
	return l
}

// check lets the library say what is wrong with the endpoint.
func (e *Endpoint) check() error {
	if _, err := wire.ParseDialect(e.Protocol); e.Protocol != "" && err != nil {
		return err
	}
	_, err := llmverify.Start(llmverify.Config{Lane: e.lane("model")})
	return err
}

func (s *Service) checkEndpoint(what string, e *Endpoint) error {
	if err := s.checkAddress(what, e.URL); err != nil {
		return err
	}
	if err := e.check(); err != nil {
		return invalid("%s: %v", what, err)
	}
	return nil
}

// The headers that tell the gateway where a request goes and how it settles. It
// must believe them only beside its key, and must not pass them on.
const (
	HeaderLane     = "X-Verify-Lane"
	HeaderDevice   = "X-Verify-Device"
	HeaderProvider = "X-Verify-Provider"
	HeaderRun      = "X-Verify-Run"
	// HeaderSettle is "zero" for a gate, and "market" for a sample.
	HeaderSettle = "X-Verify-Settle"
)

// A pinned transport adds its headers beneath the recording, so that no report shows them.
type pinned struct {
	next   http.RoundTripper
	header http.Header
}

func (p pinned) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	maps.Copy(r.Header, p.header)
	return p.next.RoundTrip(r)
}

// route returns the way to a lane. Only the gateway is told what a request is for.
func (s *Service) route(l *lane, r *run) (llmverify.Lane, http.RoundTripper, error) {
	if l.Endpoint != nil {
		var e Endpoint
		err := s.vault.open(l.ID, l.Endpoint, &e)
		e.Protocol = cmp.Or(e.Protocol, l.Protocol)
		return e.lane(l.Model), s.guarded, err
	}
	e, settle := s.cfg.Gateway, "market"
	if e.URL == "" {
		return llmverify.Lane{}, nil, errors.New("the lane has no address of its own, and the service has no gateway")
	}
	if r.Kind == Gate {
		settle = "zero"
	}
	e.Protocol = cmp.Or(l.Protocol, e.Protocol)
	header := http.Header{HeaderLane: {l.ID}, HeaderDevice: {l.Device}, HeaderProvider: {l.Provider}, HeaderRun: {r.ID}, HeaderSettle: {settle}}
	return e.lane(l.Model), pinned{s.gateway, header}, nil
}
