package wire

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	geminiHost = "generativelanguage.googleapis.com"
	// azureVersion is the last dated api-version that Azure made generally available.
	azureVersion = "2024-10-21"
	deployments  = "/openai/deployments/"
)

// An Endpoint is where a lane's API is, and which dialect it speaks.
type Endpoint struct {
	Dialect Dialect

	scheme, host string
	base         string   // escaped path that a route follows
	query        []string // escaped name=value pairs
	user         *url.Userinfo
}

// ParseEndpoint reads an address as people paste it: with or without a scheme,
// a version, a route or a query. Its errors never quote the address, which may
// hold a credential.
func ParseEndpoint(address string, d Dialect) (Endpoint, error) {
	d, err := ParseDialect(string(d))
	if err != nil {
		return Endpoint{}, err
	}
	u, err := parseAddress(address)
	if err != nil {
		return Endpoint{}, err
	}
	e := Endpoint{Dialect: d, scheme: u.Scheme, host: strings.ToLower(u.Host), user: u.User}
	path := strings.TrimRight(u.EscapedPath(), "/")
	if strings.HasSuffix(strings.ToLower(path), "rawpredict") {
		return Endpoint{}, errors.New("the address is a Vertex rawPredict route, which is none of the four protocols: use a gateway in front of it")
	}
	e.base = e.baseOf(path)
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if pair != "" && pair != "alt=sse" {
			e.query = append(e.query, pair)
		}
	}
	if strings.Contains(e.base, deployments) && !u.Query().Has("api-version") {
		e.query = append(e.query, "api-version="+azureVersion)
	}
	return e, nil
}

func parseAddress(address string) (*url.URL, error) {
	address = strings.TrimFunc(address, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`<>\ufeff\u200b", r)
	})
	if address == "" {
		return nil, errors.New("the address is empty")
	}
	if strings.ContainsFunc(address, unicode.IsSpace) {
		return nil, errors.New("the address has a space inside it")
	}
	scheme, rest, given := strings.Cut(address, "://")
	if !given || strings.ContainsAny(scheme, "/?") {
		scheme, rest, given = "https", strings.TrimPrefix(address, "//"), false
	}
	if scheme = strings.ToLower(scheme); scheme != "http" && scheme != "https" {
		return nil, errors.New("the address must start with https:// or http://")
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || u.Hostname() == "" || strings.HasSuffix(u.Host, ":") {
		return nil, errors.New("the address is not a URL such as https://api.example.com/v1: check its host, port and % escapes")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("the address has a port outside 1 to 65535")
	}
	if !given && isLoopback(u.Hostname()) {
		u.Scheme = "http"
	}
	return u, nil
}

func isLoopback(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}

// baseOf returns the part of path that routes follow. A pasted route shows
// exactly where that ends; otherwise a missing version is added.
func (e Endpoint) baseOf(path string) string {
	base, exact := path, false
	switch d, route, _, _, ok := Detect(path); {
	case route == Models && e.azure() && path == "/models":
		return path // Azure AI's inference base
	case d == Gemini, !ok && e.Dialect == Gemini && strings.Contains(path, "/models/"):
		base, _, exact = strings.Cut(path, "/models")
	case route == Models:
		base, exact = cutSuffixFold(path, "/models")
	case ok:
		for _, r := range routes {
			if base, exact = cutSuffixFold(path, r.suffix); exact {
				break
			}
		}
	}
	switch {
	case e.Dialect == Gemini && strings.HasSuffix(base, "/v1beta/openai"):
		return strings.TrimSuffix(base, "/openai")
	case e.Dialect == Chat && e.host == geminiHost:
		return "/v1beta/openai"
	case exact, strings.Contains(base, deployments), strings.HasSuffix(base, "/publishers/google"):
		return base
	}
	segments := strings.Split(base, "/")
	switch last := segments[len(segments)-1]; {
	case isVersion(last), slices.Contains([]string{"openai", "openapi", "compat"}, last) && slices.ContainsFunc(segments, isVersion):
		return base
	case e.Dialect == Gemini:
		return base + "/v1beta"
	case base == "" && e.azure() && e.Dialect == Anthropic:
		return "/anthropic/v1"
	case base == "" && e.azure():
		return "/openai/v1"
	}
	return base + "/v1"
}

func isVersion(segment string) bool {
	return len(segment) > 1 && segment[0] == 'v' && '0' <= segment[1] && segment[1] <= '9'
}

func (e Endpoint) azure() bool {
	return strings.HasSuffix(e.host, ".azure.com") || strings.HasSuffix(e.host, ".azure-api.net") || strings.Contains(e.base, deployments)
}

// URL returns the address of a route. It keeps the pasted query, so it may
// hold one of [Endpoint.Secrets]. Chat has no counting route, and gets that of
// Responses, which takes a Responses body.
func (e Endpoint) URL(r Route, model string, stream bool) string {
	base, query := e.base, e.query
	if resource, _, ok := strings.Cut(base, deployments); ok && (r != Generate || e.Dialect != Chat) {
		base = resource + "/openai"
	}
	d := e.Dialect
	if d == Chat && r == CountTokens {
		d = Responses
	}
	stream = stream && d == Gemini && r == Generate
	if stream {
		query = append(slices.Clip(query), "alt=sse")
	}
	route := "/models"
	if r != Models {
		for _, c := range routes {
			if c.dialect == d && c.route == r && c.stream == stream {
				route = c.suffix
			}
		}
		if d == Gemini {
			route = "/models/" + url.PathEscape(strings.TrimPrefix(model, "models/")) + route
		}
	}
	return e.join(base+route, query)
}

func (e Endpoint) join(path string, query []string) string {
	address := e.scheme + "://" + e.host + path
	if len(query) > 0 {
		address += "?" + strings.Join(query, "&")
	}
	return address
}

// Host returns the host, with its port if the address had one.
func (e Endpoint) Host() string { return e.host }

// String returns the base address, without credentials.
func (e Endpoint) String() string {
	return e.join(e.base, slices.DeleteFunc(slices.Clone(e.query), isSecretPair))
}

func isSecretPair(pair string) bool {
	name, _, _ := strings.Cut(strings.ToLower(pair), "=")
	return slices.ContainsFunc([]string{"key", "token", "secret", "pass", "pwd", "auth", "sig", "code", "credential"},
		func(word string) bool { return strings.Contains(name, word) })
}

// Secrets returns the credentials that were inside the address, in each
// spelling that a request or its echo could show.
func (e Endpoint) Secrets() []string {
	var secrets []string
	if e.user != nil {
		password, _ := e.user.Password()
		secrets = append(secrets, password, url.QueryEscape(password), e.basic())
		// A short name beside a password is no secret, and redacting it would mangle other text.
		if name := e.user.Username(); password == "" || len(name) >= 8 {
			secrets = append(secrets, name)
		}
	}
	for _, pair := range e.query {
		if _, value, _ := strings.Cut(pair, "="); isSecretPair(pair) {
			plain, _ := url.QueryUnescape(value) // a bad escape leaves the value as it was sent
			secrets = append(secrets, value, plain)
		}
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(s string) bool { return s == "" })
}

func (e Endpoint) basic() string {
	password, _ := e.user.Password()
	return base64.StdEncoding.EncodeToString([]byte(e.user.Username() + ":" + password))
}

// Authorize sets the headers that carry key. The address's userinfo goes as
// basic authentication if the key leaves Authorization free. It does not set
// anthropic-version.
func (e Endpoint) Authorize(h http.Header, key string) {
	if e.user != nil {
		h.Set("Authorization", "Basic "+e.basic())
	}
	if key == "" {
		return
	}
	bearer := true
	switch {
	case e.Dialect == Anthropic:
		// Relays are split between the two headers, so they get both.
		h.Set("X-Api-Key", key)
		bearer = e.user == nil && e.host != "api.anthropic.com"
	case e.Dialect == Gemini && !strings.HasPrefix(key, "ya29."): // Google's OAuth tokens
		h.Set("X-Goog-Api-Key", key)
		bearer = false
	case e.azure() && !strings.HasPrefix(key, "eyJ"): // Entra's tokens are JWTs
		h.Set("Api-Key", key)
	}
	if bearer {
		h.Set("Authorization", "Bearer "+key)
	}
}
