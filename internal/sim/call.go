package sim

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/wire"
)

// A call is one request on its way through a lane. Behaviours act by changing its fields.
type call struct {
	lane    *Lane
	in      *http.Request
	out     output
	dialect wire.Dialect
	body    []byte
	repeat  bool       // the same request has come before
	r       *rand.Rand // for behaviours
	sampler *rand.Rand // for the model, so that a behaviour's draws do not change its words
	active  []setting
	done    bool // a behaviour has answered

	number int64         // among the lane's completions, from 1
	req    *wire.Request // as the model will get it
	head   wire.Reply    // the id, name and tier that the reply will carry

	minimal, anyName, trusting bool // which checks to leave out
	vague                      bool // errors do not name their cause

	model         model
	upstreamModel string
	counter       counter
	cache         cachePolicy
	thinking      thinking
	replayKey     uint64 // if not 0, where the response cache holds this request
	replayed      bool
	free          bool // nothing is counted or charged
	// filter changes each piece of text or arguments on its way out.
	filter func(string) string

	answer               // what the model did
	shown, billed Tokens // what the reply and the ledger say that it used
	hidden        int64  // prompt tokens that the buyer did not send, or if negative that the model did not get
	form          usageForm
	delivery      delivery

	rows   []Row // for the ledger
	logged []Row // for the buyer's log
}

// An answer is a model's reply and the tokens that it really took.
type answer struct {
	reply  wire.Reply
	pieces []string // the text's tokens, if they are known
	used   Tokens
}

func (l *Lane) newCall(w http.ResponseWriter, in *http.Request, d wire.Dialect, body []byte) *call {
	request := digest(in.URL.Path, string(body))
	l.mu.Lock()
	copies, _ := l.copies.get(request)
	l.copies.put(request, copies+1)
	l.mu.Unlock()
	key := digest(strconv.FormatUint(l.config.Seed, 16), strconv.FormatUint(copies, 16))

	c := &call{
		lane: l, in: in, dialect: d, body: body, repeat: copies > 0,
		out:           output{ctx: in.Context(), w: w},
		r:             rand.New(rand.NewPCG(key, request)),
		sampler:       rand.New(rand.NewPCG(request, key)),
		model:         newModel(l.config.Model, l.config.Tier),
		upstreamModel: l.config.UpstreamModel,
		counter:       l.counter,
		cache:         l.cache,
	}
	for _, s := range l.behaviours {
		if s.share >= 1 || c.r.Float64() < s.share {
			c.active = append(c.active, s)
		}
	}
	return c
}

// run gives each active behaviour its turn at a stage, and reports whether the request is still unanswered.
func (c *call) run(at stage) bool {
	for _, s := range c.active {
		if act := s.hooks[at]; act != nil && !c.done && s.applies(c.req) {
			act(c, s.value)
		}
	}
	return !c.done
}

func (c *call) proxied() bool { return c.lane.config.Upstream != "" }

// refuse answers with an error in the dialect's envelope.
func (c *call) refuse(e wire.Error) {
	if c.vague {
		e = wire.Error{Status: e.Status, Message: "The upstream could not handle the request."}
	}
	body := wire.EncodeError(c.dialect, &e)
	if c.minimal {
		body = []byte(`{"detail":` + quote(e.Message) + `}`)
	}
	c.respond(e.Status, "application/json", body)
}

// say puts other text in place of the built-in model's.
func (c *call) say(text string) {
	c.pieces = c.counter.split(text)
	c.reply.Text, c.reply.ToolCalls, c.reply.Logprobs, c.reply.Stop = text, nil, nil, wire.StopEnd
	c.recount(func(t *Tokens) { t.Visible = int64(len(c.pieces)) })
}

// respond answers with a whole body.
func (c *call) respond(status int, contentType string, body []byte) {
	c.done = true
	c.out.open(status, contentType)
	c.out.write(body)
}

// key returns the credential that the request carries, wherever its dialect puts it.
func (c *call) key() string {
	h := c.in.Header
	return cmp.Or(h.Get("X-Api-Key"), h.Get("X-Goog-Api-Key"), h.Get("Api-Key"),
		strings.TrimPrefix(h.Get("Authorization"), "Bearer "), c.in.URL.Query().Get("key"))
}

// vary returns a wait that is within a tenth of d.
func (c *call) vary(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.9 + 0.2*c.r.Float64()))
}

const (
	alphanumerics = "ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz123456789"
	hexDigits     = "0123456789abcdef"
)

func (c *call) randomText(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[c.r.IntN(len(alphabet))]
	}
	return string(text)
}

// replyID draws an id of the shape that the dialect's vendor uses.
func (c *call) replyID() string {
	switch c.dialect {
	case wire.Anthropic:
		return "msg_01" + c.randomText(alphanumerics, 22)
	case wire.Responses:
		return "resp_" + c.randomText(hexDigits, 48)
	case wire.Gemini:
		return c.randomText(alphanumerics, 22)
	default:
		return "chatcmpl-" + c.randomText(alphanumerics, 29)
	}
}

func (c *call) callID() string {
	if c.dialect == wire.Anthropic {
		return "toolu_01" + c.randomText(alphanumerics, 22)
	}
	return "call_" + c.randomText(alphanumerics, 24)
}

func (c *call) openAI() bool { return c.dialect == wire.Chat || c.dialect == wire.Responses }
