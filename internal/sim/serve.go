package sim

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/wire"
)

// largestRequest is Anthropic's limit on a request body.
const largestRequest = 32 << 20

// ServeHTTP answers completions, model lists and token counts. The path chooses the dialect.
func (l *Lane) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	d, route, model, stream, known := wire.Detect(in.URL.Path)
	if route == wire.Models && in.Header.Get("Anthropic-Version") != "" {
		d = wire.Anthropic
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, in.Body, largestRequest))
	c := l.newCall(w, in, cmp.Or(d, wire.Chat), body)
	defer c.out.close()

	switch {
	case !c.run(admitting):
	case !known || c.minimal && route != wire.Generate:
		c.refuse(wire.Error{Status: http.StatusNotFound, Message: "There is no such route."})
	case l.config.Key != "" && !c.minimal && subtle.ConstantTimeCompare([]byte(c.key()), []byte(l.config.Key)) == 0:
		c.refuse(wire.Error{Status: http.StatusUnauthorized, Code: "invalid_api_key", Message: "The API key is missing or wrong."})
	case route == wire.Models:
		c.respond(http.StatusOK, "application/json", wire.EncodeModels(d, []string{l.config.Model}))
	case in.Method != http.MethodPost:
		c.refuse(wire.Error{Status: http.StatusMethodNotAllowed, Message: "This route takes POST."})
	case err != nil:
		c.refuse(wire.Error{Status: http.StatusRequestEntityTooLarge, Message: "The body is cut short, or larger than 32 MiB."})
	case !c.decode(route, model, stream):
	case route == wire.CountTokens:
		c.countTokens()
	default:
		c.complete()
	}
}

// decode reads the body, and refuses what a vendor would. Gemini's model and streaming come from the path.
func (c *call) decode(route wire.Route, model string, stream bool) bool {
	invalid := func(param, message string) {
		c.refuse(wire.Error{Status: http.StatusBadRequest, Param: param, Message: message})
	}
	req, err := wire.DecodeRequest(c.dialect, c.body)
	if err != nil {
		invalid("", err.Error())
		return false
	}
	req.Model, req.Stream = cmp.Or(model, req.Model), stream || req.Stream
	c.req, c.head.Model = req, req.Model
	anthropic := c.dialect == wire.Anthropic && !c.minimal
	switch {
	case anthropic && c.in.Header.Get("Anthropic-Version") == "":
		invalid("", "The anthropic-version header is required.")
	case req.Model != c.lane.config.Model && !c.anyName:
		c.refuse(wire.Error{Status: http.StatusNotFound, Code: "model_not_found", Message: fmt.Sprintf("The model %.100q does not exist.", req.Model)})
	case len(req.Messages) == 0:
		invalid("messages", "At least one message is required.")
	case req.MaxTokens < 0 || anthropic && route == wire.Generate && req.MaxTokens == 0:
		invalid("max_tokens", "max_tokens must be at least 1.")
	case req.Temperature != nil && (*req.Temperature < 0 || *req.Temperature > 2):
		invalid("temperature", "temperature must be between 0 and 2.")
	case req.TopLogprobs < 0 || req.TopLogprobs > 20:
		invalid("top_logprobs", "top_logprobs must be between 0 and 20.")
	case anthropic && !c.trusting && !c.proxied() && holdsForgery(req):
		invalid("", "Invalid signature in a thinking block.")
	}
	return !c.done
}

// countTokens reports the input that a completion would show.
func (c *call) countTokens() {
	if !c.run(asking) {
		return
	}
	if c.proxied() {
		c.countUpstream()
	} else {
		c.used.Prompt = c.counter.prompt(c.req).size()
	}
	c.shown, c.billed = c.used, c.used
	if !c.run(answering) {
		return
	}
	form := map[wire.Dialect]string{wire.Gemini: `{"totalTokens":%d}`, wire.Anthropic: `{"input_tokens":%d}`}[c.dialect]
	c.respond(http.StatusOK, "application/json", fmt.Appendf(nil, cmp.Or(form, `{"object":"response.input_tokens","input_tokens":%d}`), c.shown.Prompt))
}

// complete answers a request for a completion.
func (c *call) complete() {
	c.number = c.lane.requests.Add(1)
	c.lane.inFlight.Add(1)
	defer c.lane.inFlight.Add(-1)
	c.head.ID, c.head.Created = c.replyID(), time.Now().Unix()
	if gjson.GetBytes(c.body, "service_tier").Str == priority {
		c.head.ServiceTier = priority
	}
	if !c.run(asking) {
		return
	}
	var s *stream
	if c.req.Stream && c.delivery.failure != plainJSON {
		s = &stream{call: c}
	}
	if !c.produce(s) {
		return
	}
	c.settle()
	switch {
	case c.done:
	case s != nil:
		s.play()
	default:
		c.sendPlain()
	}
}

// produce gets the answer from the response cache, the upstream or the built-in
// model. Only an upstream's text goes to the stream as it comes.
func (c *call) produce(s *stream) bool {
	l := c.lane
	if c.replayKey != 0 {
		l.mu.Lock()
		c.answer, c.replayed = l.replies.get(c.replayKey)
		l.mu.Unlock()
	}
	switch {
	case c.replayed:
		return true
	case c.proxied():
		c.askUpstream(s)
	default:
		c.generate()
	}
	if c.replayKey != 0 && !c.done && c.reply.Error == nil {
		l.mu.Lock()
		l.replies.put(c.replayKey, c.answer)
		l.mu.Unlock()
	}
	return !c.done
}

// settle turns the model's answer into the lane's reply, and works out the charge.
func (c *call) settle() {
	calls := c.reply.ToolCalls
	c.reply.ToolCalls = nil
	for _, call := range calls {
		call.ID, call.Arguments = c.callID(), c.filtered(call.Arguments)
		c.reply.ToolCalls = append(c.reply.ToolCalls, call)
	}
	c.reply.ServiceTier = c.head.ServiceTier
	c.shown, c.billed = c.used, c.used
	if !c.run(answering) {
		return
	}
	if c.free {
		c.shown, c.billed = Tokens{}, Tokens{}
	}
	c.reply.ID, c.reply.Model, c.reply.Created, c.reply.Provider = c.head.ID, c.head.Model, c.head.Created, c.head.Provider
	if c.reply.Usage != nil {
		c.reply.Usage = c.usage(c.shown)
	}
	c.rows, c.logged = []Row{c.row(c.billed)}, []Row{c.row(c.shown)}
	c.run(billing)
}

func (c *call) filtered(text string) string {
	if c.filter == nil {
		return text
	}
	return c.filter(text)
}

// thinkingTime is how long the model takes before its first visible token, and tokenTime for each after it.
func (c *call) thinkingTime() time.Duration {
	if c.replayed || c.proxied() {
		return 0
	}
	return c.vary(c.lane.config.FirstToken) + c.tokenTime()*time.Duration(c.used.Reasoning)
}

func (c *call) tokenTime() time.Duration {
	if c.replayed || c.proxied() {
		return 0
	}
	return c.vary(c.lane.config.PerToken)
}

func (c *call) wholeTime() time.Duration {
	return c.thinkingTime() + c.tokenTime()*time.Duration(c.used.Visible)
}

func (c *call) sendPlain() {
	c.out.wait(c.wholeTime())
	c.book()
	c.reply.Text = c.filtered(c.reply.Text)
	body, err := wire.EncodeReply(c.dialect, &c.reply)
	switch {
	case err != nil:
		c.refuse(wire.Error{Status: http.StatusInternalServerError, Message: err.Error()})
		return
	case c.reply.Error != nil:
		body = wire.EncodeError(c.dialect, c.reply.Error)
	case c.delivery.failure == emptyBody:
		body = nil
	case c.delivery.metadata:
		body = append([]byte("\n\n"), body...)
	}
	c.respond(http.StatusOK, "application/json", body)
}
