package sim

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"reflect"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/llmverify/llm-verify/wire"
)

// largestReply bounds what is read from an upstream.
const largestReply = 64 << 20

func (c *call) upstreamDialect() wire.Dialect {
	return cmp.Or(c.lane.config.UpstreamDialect, c.dialect)
}

// upstreamBody is the client's own body, with any fields that wire does not
// know, unless a behaviour changed the request or the dialects differ.
func (c *call) upstreamBody() ([]byte, error) {
	d, req := c.upstreamDialect(), *c.req
	sent, err := wire.DecodeRequest(c.dialect, c.body)
	if err != nil {
		return nil, err
	}
	sent.Model, sent.Stream = req.Model, req.Stream
	switch {
	case d != c.dialect || !reflect.DeepEqual(*sent, req):
		req.Model, req.StreamUsage = c.upstreamModel, req.Stream
		return wire.EncodeRequest(d, &req)
	case d == wire.Gemini:
		return c.body, nil
	}
	body, err := sjson.SetBytes(c.body, "model", c.upstreamModel)
	if err == nil && d == wire.Chat && req.Stream {
		return sjson.SetBytes(body, "stream_options.include_usage", true)
	}
	return body, err
}

// post sends the request upstream, and returns the body of a success. It
// answers the client itself if there is none. It never follows a redirect.
func (c *call) post(route wire.Route) io.ReadCloser {
	response, err := c.roundTrip(route)
	if err != nil {
		// The error could quote the address, which may hold a credential.
		c.refuse(wire.Error{Status: http.StatusBadGateway, Message: "The upstream could not be reached."})
		return nil
	}
	if response.StatusCode == http.StatusOK {
		return response.Body
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, mostPending)) // what was read will do
	failure := wire.Error{Status: response.StatusCode, Message: "The upstream answered " + response.Status + "."}
	if told := wire.ParseReply(c.upstreamDialect(), response.StatusCode, c.redact(body)).Error; told != nil {
		failure.Code, failure.Param, failure.Message = told.Code, told.Param, cmp.Or(told.Message, failure.Message)
	}
	if failure.Status < http.StatusBadRequest {
		failure.Status = http.StatusBadGateway
	}
	if wait := response.Header.Get("Retry-After"); wait != "" {
		c.out.header().Set("Retry-After", wait)
	}
	c.refuse(failure)
	return nil
}

func (c *call) endpoint() wire.Endpoint {
	e, _ := wire.ParseEndpoint(c.lane.config.Upstream, c.upstreamDialect()) // New has checked it
	return e
}

// redact keeps the upstream's credentials from the lane's clients.
func (c *call) redact(text []byte) []byte {
	for _, secret := range append(c.endpoint().Secrets(), c.lane.config.UpstreamKey) {
		if secret != "" {
			text = bytes.ReplaceAll(text, []byte(secret), []byte("[redacted]"))
		}
	}
	return text
}

func (c *call) roundTrip(route wire.Route) (*http.Response, error) {
	config, endpoint := &c.lane.config, c.endpoint()
	body, err := c.upstreamBody()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(c.in.Context(), http.MethodPost, endpoint.URL(route, c.upstreamModel, c.req.Stream), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if endpoint.Dialect == wire.Anthropic {
		req.Header.Set("Anthropic-Version", wire.AnthropicVersion)
	}
	endpoint.Authorize(req.Header, config.UpstreamKey)
	if config.UpstreamTransport != nil {
		return config.UpstreamTransport.RoundTrip(req)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// askUpstream gets the answer from the real server.
func (c *call) askUpstream(s *stream) {
	body := c.post(wire.Generate)
	if body == nil {
		return
	}
	defer body.Close()
	parser := wire.NewParser(c.upstreamDialect())
	if s != nil && c.delivery.buffer == "" && c.delivery.failure != emptyBody {
		parser.OnDelta = s.relay
	}
	_, err := io.Copy(parser, io.LimitReader(body, largestReply))
	c.reply = *parser.Finish(http.StatusOK)
	c.used = readUsage(c.upstreamDialect(), c.reply.Usage)
	if c.reply.Malformed != "" || c.reply.Stream != nil && !c.reply.Stream.Finished {
		err = errors.Join(err, io.ErrUnexpectedEOF)
	}
	if c.reply.Error == nil && err != nil {
		c.reply.Error = &wire.Error{Message: "The upstream's reply was cut short or malformed."}
	}
	if failure := c.reply.Error; failure != nil {
		failure.Status, failure.Message = http.StatusBadGateway, string(c.redact([]byte(failure.Message)))
		if !c.out.opened {
			c.refuse(*failure)
		}
	}
}

func (c *call) countUpstream() {
	body := c.post(wire.CountTokens)
	if body == nil {
		return
	}
	defer body.Close()
	text, _ := io.ReadAll(io.LimitReader(body, mostPending)) // a count that is cut short is not found
	counts := gjson.GetManyBytes(text, "input_tokens", "totalTokens")
	if c.used.Prompt = counts[0].Int() + counts[1].Int(); c.used.Prompt <= 0 {
		c.refuse(wire.Error{Status: http.StatusBadGateway, Message: "The upstream gave no count."})
	}
}
