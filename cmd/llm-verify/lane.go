package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/wire"
)

// laneFlags say which endpoint to ask.
type laneFlags struct {
	BaseURL   string   `placeholder:"URL" help:"The lane's address ($$LLM_VERIFY_BASE_URL)."`
	Model     string   `placeholder:"NAME" help:"The model to ask for ($$LLM_VERIFY_MODEL)."`
	APIKey    string   `name:"api-key" placeholder:"KEY" xor:"key" help:"The lane's key. $$LLM_VERIFY_API_KEY keeps it out of your shell's history."`
	APIKeyEnv string   `name:"api-key-env" placeholder:"NAME" xor:"key" help:"The variable that holds the key."`
	Protocol  string   `placeholder:"NAME" help:"openai, responses, anthropic or gemini (default: inferred from the address and the model)."`
	Header    []string `placeholder:"'NAME: VALUE'" sep:"none" help:"An extra request header. Repeatable."`
	Body      string   `placeholder:"JSON" help:"Extra fields for every request body, as a JSON object."`
	CAFile    string   `name:"ca-file" placeholder:"FILE" help:"Extra certificate authorities to trust, in PEM."`
	EnvFile   string   `default:".env" placeholder:"FILE" help:"A file of variables, which beat the environment (default: .env)."`

	// listed marks one lane of many. The variables that set the one lane's protocol and key are not for it.
	listed bool
}

// A vendor's key goes only to its own host, or to the address set beside it.
type vendor struct {
	key, host string
	addresses []string
}

var vendors = []vendor{
	{"ANTHROPIC_API_KEY", "api.anthropic.com", []string{"ANTHROPIC_BASE_URL"}},
	{"OPENAI_API_KEY", "api.openai.com", []string{"OPENAI_BASE_URL", "OPENAI_API_BASE_URL"}},
	{"GEMINI_API_KEY", "generativelanguage.googleapis.com", []string{"GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"}},
}

func (f *laneFlags) address(s settings) string {
	names := []string{"LLM_VERIFY_BASE_URL", "VERIFY_BASE_URL"}
	for _, v := range vendors {
		names = append(names, v.addresses...)
	}
	return cmp.Or(f.BaseURL, s.first(names...).value)
}

// lane resolves the flags and the variables. A flag beats any variable.
func (f *laneFlags) lane(s settings) (llmverify.Lane, error) {
	l := llmverify.Lane{URL: f.address(s), Model: cmp.Or(f.Model, s.first("LLM_VERIFY_MODEL", "VERIFY_MODEL").value), Header: http.Header{}}
	switch {
	case l.URL == "":
		return l, errors.New("no lane is named: give --base-url and --model, or try `llm-verify demo`")
	case l.Model == "":
		return l, errors.New("no model is named: give --model, or set LLM_VERIFY_MODEL")
	}
	dialect := f.Protocol
	if l.Key = f.APIKey; !f.listed {
		dialect = cmp.Or(dialect, s.first("LLM_VERIFY_PROTOCOL", "VERIFY_PROTOCOL").value)
		l.Key = cmp.Or(l.Key, s.first("LLM_VERIFY_API_KEY", "VERIFY_API_KEY").value)
	}
	var err error
	if l.Protocol, err = protocol(dialect); err != nil {
		return l, err
	}
	if l.Key == "" || f.APIKeyEnv != "" {
		if l.Key, err = s.key(f.APIKeyEnv, l.URL); err != nil {
			return l, err
		}
	}
	if v := s.first("ANTHROPIC_VERSION").value; v != "" && cmp.Or(l.Protocol, wire.InferDialect(l.URL, l.Model)) == wire.Anthropic {
		l.Header.Set("Anthropic-Version", v)
	}
	for i, header := range f.Header {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return l, fmt.Errorf("--header number %d has no colon: write it as 'Name: value'", i+1)
		}
		l.Header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if f.Body != "" && json.Unmarshal([]byte(f.Body), &l.Body) != nil {
		return l, errors.New(`--body must be a JSON object, such as '{"service_tier":"flex"}'`)
	}
	return l, nil
}

func protocol(name string) (wire.Dialect, error) {
	if name == "" {
		return "", nil
	}
	return wire.ParseDialect(name)
}

// key returns the named variable or, with no name, the vendor's key that may go to this address.
func (s settings) key(variable, address string) (string, error) {
	if variable != "" {
		if key := s.first(variable).value; key != "" {
			return key, nil
		}
		// The name is not repeated, in case a key was pasted in its place.
		return "", errors.New("the variable that is named for the key is not set")
	}
	target := origin(address)
	for _, v := range vendors {
		key := s.first(v.key)
		if key.value != "" && target != "" && (target == "https://"+v.host ||
			slices.ContainsFunc(v.addresses, func(name string) bool { return origin(s.beside(key, name)) == target })) {
			return key.value, nil
		}
	}
	return "", nil
}

// origin returns an address's scheme and host, or "".
func origin(address string) string {
	endpoint, err := wire.ParseEndpoint(address, wire.Chat)
	if err != nil {
		return ""
	}
	u, err := url.Parse(endpoint.String())
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Scheme + "://" + u.Host)
}

// transport returns nil for the default.
func (f *laneFlags) transport() (http.RoundTripper, error) {
	if f.CAFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(f.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's certificates: %w", err)
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--ca-file: %s holds no PEM certificate", f.CAFile)
	}
	t := llmverify.NewTransport()
	t.TLSClientConfig = &tls.Config{RootCAs: pool}
	return t, nil
}
