package llmverify

import (
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/claims"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/wire"
)

// The defaults for a Config's zero fields.
const (
	DefaultAlpha       = 0.01
	DefaultConcurrency = 8
	DefaultTimeout     = 2 * time.Minute
)

// A Lane is one model at one address.
type Lane struct {
	// URL is the address as people paste it: with or without a version, a route or a query.
	URL   string
	Model string
	Key   string
	// Protocol is inferred from URL and Model if it is empty.
	Protocol wire.Dialect
	// Header and Body are added to every request. Body cannot replace a field that a probe sets.
	Header http.Header
	Body   map[string]json.RawMessage
}

// Config describes an audit. Only the lane's URL and Model are required.
type Config struct {
	Lane Lane
	// Claimed is the model that the lane is sold as, if that is not Lane.Model.
	Claimed string

	// Depth defaults to balanced, or to fast with Selection.Turbo.
	Depth probes.Depth
	// Seed fixes the questions. Nil draws one from crypto/rand, which is what
	// an audit wants: a seller who knows the seed knows the questions.
	Seed      *uint64
	Selection suite.Selection
	// Require names probes that must reach a result, or the verdict is inconclusive.
	Require []string
	// Probes run after the built-in ones. One with a built-in's id takes its place.
	Probes []probes.Probe
	// Families makes the graded questions. Nil means [generator.Families].
	Families []generator.Family
	// Context is the prompt size to test up to, in tokens. Zero tests none.
	Context int

	// Reference is a stored reference, from [Enrol]. Trusted is a live one: an
	// endpoint that gets a twin of each request. With neither, a run cannot establish which model answers.
	Reference *reference.File
	Trusted   *Lane
	// History carries on from the lane's earlier runs against Reference. The
	// evidence then adds up over their starts, so give each of N runs an Nth of the error rate.
	History reference.History
	// Items, if set, is exactly how many of Reference's items to ask.
	Items int

	// Alpha bounds the chance that all the statistics together accuse an honest lane.
	Alpha float64
	// Policy defaults to a minimum score of [scoring.DefaultMinScore].
	Policy *scoring.Policy
	// Lang is "en", the default, or "zh".
	Lang string
	// Reveal keeps private exchanges whole in the report, for an appeal.
	Reveal bool

	// Tokenizer is the model's own, if you have it.
	Tokenizer *bpe.Tokenizer
	// Challenges is a Tensorseed reference set to compare the lane's logprobs with.
	Challenges *challenge.Set
	// Catalogs is called once if the lane publishes a Tensorseed claim. Without
	// it the claim is checked against itself, and not against a catalog.
	Catalogs claims.Catalogs
	// Pins and Sources serve the checks of receipts, attestation and weights
	// digests. Without Sources, those ask no host but the lane.
	Pins    probes.Pins
	Sources claims.Sources
	// Prices defaults to [meter.Builtin].
	Prices *meter.Prices
	// Ledger is the supplier's log, to be checked against the run's own exchanges.
	Ledger *Ledger

	Limits Limits
	// Transport sends the requests. The default is [NewTransport]'s.
	Transport http.RoundTripper
	// Timeout bounds one request, and Concurrency the requests in flight.
	Timeout     time.Duration
	Concurrency int
	// MinPause and MaxPause bound a random pause between requests, which then go one at a time.
	MinPause, MaxPause time.Duration

	// Progress is called, one call at a time, as a round of requests begins and as each ends.
	Progress func(Progress)
	// Checkpoint is given [Run.State] every few requests, and when the run is cut short. Its error ends the run.
	Checkpoint func(state []byte) error
}

// Progress says how far a run has come.
type Progress struct {
	// Done counts the steps answered, and Total those expected. Suspicion raises Total.
	Done, Total int
	// Exchange is the step just answered. It is nil when a round begins.
	Exchange *probes.Exchange
}

// NewTransport returns the default transport. It takes its proxy from the
// environment, and keeps a connection open for each request in flight.
func NewTransport() *http.Transport {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	t.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	t.TLSHandshakeTimeout, t.MaxResponseHeaderBytes = connectTimeout, 256<<10
	return t
}

const connectTimeout = 15 * time.Second
