package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/goccy/go-yaml"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/antseed"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/weights"
)

// evidenceSchema is the version of the JSON that receipt, attest and weights print.
const evidenceSchema = 1

// maxEvidence bounds a saved document, request or response.
const maxEvidence = 64 << 20

// readEvidence parses the file or URL that a flag names, or returns zero if it names none.
func readEvidence[T any](ctx context.Context, flag, source string, parse func([]byte) (T, error)) (value T, err error) {
	if source == "" {
		return value, nil
	}
	data, err := tsRead(ctx, source, maxEvidence)
	if err == nil {
		value, err = parse(data)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", flag, err)
	}
	return value, nil
}

func verbatim(data []byte) ([]byte, error) { return data, nil }

// tdxFlags say which hardware and software to accept.
type tdxFlags struct {
	Collateral        string `placeholder:"FILE" xor:"collateral" help:"Intel's signed collateral for the platform. Without any, revocation and patch level are not checked."`
	CollateralService string `placeholder:"URL" xor:"collateral" help:"Fetch it from Intel's service (https://api.trustedservices.intel.com) or a cache of it."`
	TDXPolicy         string `name:"tdx-policy" placeholder:"FILE" help:"Allowed boot registers, compose hashes and TCB statuses, in JSON or YAML."`
}

func (f *tdxFlags) verifier(ctx context.Context) (v tdx.Verifier, err error) {
	if v.Policy, err = readEvidence(ctx, "--tdx-policy", f.TDXPolicy, parseTDXPolicy); err != nil {
		return v, err
	}
	if f.CollateralService != "" {
		if _, err := evidence.ParseURL(f.CollateralService); err != nil {
			return v, fmt.Errorf("--collateral-service: %w", err)
		}
		v.Collateral = tdx.Service(evidence.Over(nil), f.CollateralService)
		return v, nil
	}
	collateral, err := readEvidence(ctx, "--collateral", f.Collateral, tdx.ParseCollateral)
	v.Collateral = collateral.Source()
	return v, err
}

// parseTDXPolicy refuses an unknown key, since a misspelt allow-list would check nothing.
func parseTDXPolicy(data []byte) (p tdx.Policy, err error) {
	if err := yaml.UnmarshalWithOptions(data, &p, yaml.Strict()); err != nil {
		return p, errors.New(yaml.FormatError(err, false, false))
	}
	if p.Root == "" && len(p.Statuses)+len(p.Images)+len(p.Composes) == 0 {
		return p, errors.New("it sets none of root, tcb_statuses, images and compose_hashes")
	}
	return p, p.Validate()
}

// verifierFlags are the buyer's policy in AntSeed's AIP-3.
type verifierFlags struct {
	Verifiers       []string `placeholder:"ID" help:"The verifiers to use, best first: antseed-verifier, seal-node (default: whichever the seller offers)."`
	RequireVerifier bool     `help:"Refuse a seller that no verifier verifies."`
	NoVerifier      bool     `help:"Run no verifier."`
	PeerID          string   `name:"peer-id" placeholder:"ADDRESS" help:"The seller's AntSeed peer id, which antseed-verifier needs."`
}

func (f *verifierFlags) policy() (p antseed.Policy, peer string, err error) {
	p = antseed.Policy{Require: f.RequireVerifier, Off: f.NoVerifier}
	for _, id := range f.Verifiers {
		p.Verifiers = append(p.Verifiers, strings.ToLower(strings.TrimSpace(id)))
	}
	if f.PeerID != "" {
		if peer, err = antseed.ParsePeerID(strings.TrimSpace(f.PeerID)); err != nil {
			return p, "", fmt.Errorf("--peer-id: %w", err)
		}
	}
	return p, peer, nil
}

// parseEach applies parse to the values of a repeatable flag.
func parseEach[T any](flag string, texts []string, parse func(string) (T, error)) (values []T, err error) {
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// hubAt returns the Hub at an address. HF_TOKEN goes only to Hugging Face, or to the HF_ENDPOINT beside it.
func hubAt(address string) (*weights.Hub, error) {
	if _, err := evidence.ParseURL(address); err != nil {
		return nil, fmt.Errorf("--hub: %w", err)
	}
	hub := &weights.Hub{Fetch: evidence.Over(nil), Base: address}
	if at := origin(address); at == "https://huggingface.co" || at != "" && at == origin(os.Getenv("HF_ENDPOINT")) {
		hub.Token = strings.TrimSpace(os.Getenv("HF_TOKEN"))
	}
	return hub, nil
}

// evidenceFlags are run's.
type evidenceFlags struct {
	Verifier    verifierFlags `embed:""`
	TDX         tdxFlags      `embed:""`
	ReceiptKey  []string      `placeholder:"KEY" help:"Accept only receipts signed with this Ed25519 key (default: those that the lane publishes)."`
	TLSKey      string        `name:"tls-key" placeholder:"SHA256" help:"Trust only this TLS key for the lane, as attest prints it for a SEAL node."`
	Hub         string        `placeholder:"URL" help:"Look the lane's weights digest up at https://huggingface.co or a mirror (default: nowhere)."`
	WeightsPeer []string      `placeholder:"URL" sep:"none" help:"Another node whose digest for the model to compare. Repeatable."`
}

func (f *evidenceFlags) apply(ctx context.Context, cfg *llmverify.Config) (err error) {
	pins, sources := &cfg.Pins, &cfg.Sources
	if pins.Verifiers, pins.PeerID, err = f.Verifier.policy(); err != nil {
		return err
	}
	quotes, err := f.TDX.verifier(ctx)
	if err != nil {
		return err
	}
	pins.TDX, sources.Collateral = quotes.Policy, quotes.Collateral
	if pins.ReceiptKeys, err = parseEach("--receipt-key", f.ReceiptKey, seal.ParseKey); err != nil {
		return err
	}
	if f.Hub != "" {
		if sources.Hub, err = hubAt(f.Hub); err != nil {
			return err
		}
	}
	peers, err := parseEach("--weights-peer", f.WeightsPeer, evidence.Root)
	if len(peers) > 0 {
		sources.Peers = func(ctx context.Context, model string) []weights.Offer {
			return weights.FetchOffers(ctx, evidence.Over(nil), peers, model)
		}
	}
	if err == nil && f.TLSKey != "" {
		cfg.Transport, err = pinTLSKey(cfg.Transport, origin(cfg.Lane.URL), tdx.BareHash(f.TLSKey))
	}
	return err
}

// selfSigned returns a transport that asks no certificate authority, and leaves the judging to accept.
// A SEAL node's certificate is vouched for by its quote, and does not name its host.
func selfSigned(accept func(key string) error) *http.Transport {
	t := llmverify.NewTransport()
	t.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		sum := sha256.Sum256(s.PeerCertificates[0].RawSubjectPublicKeyInfo)
		return accept(hex.EncodeToString(sum[:]))
	}}
	return t
}

// A pinnedOrigin sends one origin's requests through a transport of its own.
type pinnedOrigin struct {
	origin       string
	pinned, rest http.RoundTripper
}

func (p pinnedOrigin) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.EqualFold(r.URL.Scheme+"://"+r.URL.Host, p.origin) {
		return p.pinned.RoundTrip(r)
	}
	return p.rest.RoundTrip(r)
}

func pinTLSKey(rest http.RoundTripper, origin, pin string) (http.RoundTripper, error) {
	if raw, err := hex.DecodeString(pin); err != nil || len(raw) != sha256.Size {
		return nil, errors.New("--tls-key is a SHA-256 hash in hex, as `llm-verify attest` prints it")
	}
	if !strings.HasPrefix(origin, "https://") {
		return nil, errors.New("--tls-key needs an https address")
	}
	if rest == nil {
		rest = llmverify.NewTransport()
	}
	return pinnedOrigin{origin, selfSigned(func(key string) error {
		if key != pin {
			return fmt.Errorf("its TLS key is %s, not the pinned one; a SEAL node's changes when it restarts, so attest it again", key)
		}
		return nil
	}), rest}, nil
}

// printChecks writes one line for each check, and then the conclusion.
func printChecks(w io.Writer, checks evidence.Checks, conclusion string) {
	for _, check := range checks {
		mark := outcomeWord(check.Outcome)
		if check.Warning {
			mark += "!"
		}
		tsLine(w, "%-12s %-17s %s", mark, check.Name, check.Why)
	}
	if len(checks) > 0 {
		fmt.Fprintln(w)
	}
	tsLine(w, "%s", conclusion)
}

func outcomeWord(o evidence.Outcome) string { return strings.ReplaceAll(o.String(), "_", " ") }

// summary concludes checks that gate, and never lets a pass hide what it left out.
func summary(outcome evidence.Outcome, checks evidence.Checks) string {
	failure, _ := checks.Failure()
	switch left := len(checks.With(evidence.NotChecked)); {
	case outcome == evidence.Failed:
		return "FAILED at " + failure.Name + "."
	case outcome == evidence.NotChecked:
		return "NOT VERIFIED: a check that is needed could not be made."
	case left > 0:
		return fmt.Sprintf("PASSED as far as checked: %d of %d checks were not made.", left, len(checks))
	}
	return "PASSED."
}

// gate turns the outcome of checks that must pass into an exit code.
func gate(outcome evidence.Outcome) error {
	switch outcome {
	case evidence.Passed:
		return nil
	case evidence.Failed:
		return &exitError{code: exitProof}
	}
	return &exitError{code: exitInconclusive}
}

// unreachable marks an error in fetching evidence, which is not the user's mistake.
func unreachable(what string, err error) error {
	return &exitError{code: exitInconclusive, err: fmt.Errorf("could not get %s: %w", what, err)}
}

// adviceFlags belong to commands whose findings are at worst "watch".
type adviceFlags struct {
	JSON   bool   `help:"Print JSON."`
	FailOn string `placeholder:"OUTCOME" enum:",fail,watch" default:"" help:"With watch, exit 1 on that outcome too."`
}

func (f adviceFlags) exit(watch bool) error {
	if watch && f.FailOn == "watch" {
		return &exitError{code: exitStatistic}
	}
	return nil
}
