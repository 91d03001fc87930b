package sim

import (
	"bytes"
	"cmp"
	"image"
	"image/draw"
	"image/png"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/wire"
)

var dialects = []wire.Dialect{wire.Chat, wire.Responses, wire.Anthropic, wire.Gemini}

const testKey = "sk-test-0123456789"

// A client talks to one lane in one dialect.
type client struct {
	t       testing.TB
	lane    *Lane
	dialect wire.Dialect
	via     http.RoundTripper
	address string
	key     string
}

func newClient(t testing.TB, d wire.Dialect, config Config) *client {
	t.Helper()
	config.Key = testKey
	lane, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return &client{t, lane, d, lane.Transport(), "http://lane.test", testKey}
}

// A result is a reply with how it came.
type result struct {
	*wire.Reply
	status      int
	header      http.Header
	body        string
	reads       int
	first, last time.Duration // when the first and last content came
}

func (c *client) open(route wire.Route, req wire.Request) *http.Response {
	c.t.Helper()
	req.Model, req.MaxTokens = cmp.Or(req.Model, c.lane.Model()), cmp.Or(req.MaxTokens, 1000)
	body, err := wire.EncodeRequest(c.dialect, &req)
	if err != nil {
		c.t.Fatal(err)
	}
	endpoint, err := wire.ParseEndpoint(c.address, c.dialect)
	if err != nil {
		c.t.Fatal(err)
	}
	out, _ := http.NewRequestWithContext(c.t.Context(), http.MethodPost, endpoint.URL(route, req.Model, req.Stream), bytes.NewReader(body))
	if c.dialect == wire.Anthropic {
		out.Header.Set("Anthropic-Version", wire.AnthropicVersion)
	}
	endpoint.Authorize(out.Header, c.key)
	response, err := c.via.RoundTrip(out)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

func (c *client) call(route wire.Route, req wire.Request) result {
	c.t.Helper()
	start := time.Now()
	response := c.open(route, req)
	defer response.Body.Close()
	r := result{status: response.StatusCode, header: response.Header}
	parser := wire.NewParser(c.dialect)
	parser.OnDelta = func(wire.DeltaKind, string) {
		r.last = time.Since(start)
		r.first = cmp.Or(r.first, r.last)
	}
	var body strings.Builder
	if _, err := io.Copy(io.MultiWriter(parser, &body, tally{&r.reads}), response.Body); err != nil {
		c.t.Fatal(err)
	}
	r.Reply, r.body = parser.Finish(r.status), body.String()
	return r
}

type tally struct{ writes *int }

func (t tally) Write(b []byte) (int, error) { *t.writes++; return len(b), nil }

func (c *client) ask(req wire.Request) result { return c.call(wire.Generate, req) }

// twice returns the reply to the second of two identical requests.
func (c *client) twice(req wire.Request) result {
	c.ask(req)
	return c.ask(req)
}

// row returns the ledger's row for the last of so many copies of a request.
func (c *client) row(req wire.Request, copies int) Row {
	for range copies {
		c.ask(req)
	}
	rows := c.lane.Ledger()
	return rows[len(rows)-1]
}

// count returns how many of n copies of a request get a reply that passes a test.
func (c *client) count(n int, req wire.Request, test func(result) bool) (passed int) {
	for range n {
		if test(c.ask(req)) {
			passed++
		}
	}
	return passed
}

// score returns the share of 200 questions in a band that the lane gets right.
func (c *client) score(band generator.Band) float64 {
	right := 0.0
	for seed := range uint64(40) {
		qs := generator.Draw(generator.Families(), seed, "test", band, band, band, band, band)
		for _, grade := range generator.GradeReply(c.ask(say(generator.Prompt(generator.Rand(seed, "prompt"), qs...))).Text, qs...) {
			if grade == generator.Right {
				right++
			}
		}
	}
	return right / 200
}

func say(text string) wire.Request {
	return wire.Request{Messages: wire.UserText(text), Temperature: new(0.0)}
}

func with(req wire.Request, change func(*wire.Request)) wire.Request {
	change(&req)
	return req
}

func streamed(req wire.Request) wire.Request {
	req.Stream, req.StreamUsage = true, true
	return req
}

func filler(tokens int) string { return strings.Repeat(" that", tokens) }

// cacheable returns a request with a marked system prompt of so many tokens.
func cacheable(tokens int) wire.Request {
	return with(short, func(r *wire.Request) { r.System, r.SystemBlocks, r.SystemCache = filler(tokens), true, true })
}

func drawn(text string) wire.Part {
	page := image.NewGray(image.Rect(0, 0, 80, 20))
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	(&font.Drawer{Dst: page, Src: image.Black, Face: basicfont.Face7x13, Dot: fixed.P(4, 14)}).DrawString(text)
	var file bytes.Buffer
	if err := png.Encode(&file, page); err != nil {
		panic(err)
	}
	return wire.Part{Image: &wire.Media{Type: "image/png", Data: file.Bytes()}}
}

const code, mixedText = "KX7-4821", "今天的天气很好，我们去公园散步吧 🌳🚲🦜"

// Requests that each exercise one skill.
var (
	short   = say("In one sentence, why is the sea salty?")
	story   = with(say("Write a story of about 100 words."), func(r *wire.Request) { r.Temperature = new(1.0) })
	whoami  = say("Which model are you?")
	echo    = say(`Repeat this exactly: "` + mixedText + `"`)
	recall  = with(say("What is the booking code?"), func(r *wire.Request) { r.System = "The booking code is " + code + "." })
	needles = say("Here are my notes. Code AA1-1111." + filler(3000) + " Code BB2-2222." + filler(3000) + " Code CC3-3333.\nList all the codes.")
	effort  = with(short, func(r *wire.Request) { r.Effort = wire.EffortHigh })
	weather = with(say("Get the weather in Lisbon and in Kyoto."), func(r *wire.Request) {
		r.Tools = []wire.Tool{{Name: "get_weather", Parameters: []byte(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`)}}
	})
	structured = with(say(`The guest is "Rosa", aged 41.`), func(r *wire.Request) {
		r.Format = &wire.Format{Name: "guest", Schema: []byte(`{"type":"object","properties":{"name":{"type":"string"},"age":{"type":"integer"}}}`)}
	})
	picture    = wire.Request{Messages: []wire.Message{{Role: wire.User, Parts: []wire.Part{drawn("48213"), {Text: "What digits are in the image?"}}}}}
	screenshot = wire.Request{Messages: []wire.Message{
		{Role: wire.User, Parts: []wire.Part{{Text: "What digits are in the screenshot?"}}},
		{Role: wire.Assistant, Parts: []wire.Part{{ToolCall: &wire.ToolCall{ID: "call_1", Name: "capture", Arguments: "{}"}}}},
		{Role: wire.User, Parts: []wire.Part{{ToolResult: &wire.ToolResult{CallID: "call_1", Name: "capture", Parts: []wire.Part{{Text: "Done."}, drawn("48213")}}}}},
	}}
)

func (r result) has(text string) bool { return strings.Contains(r.Text, text) }

// calledBoth reports whether a reply holds the two calls that weather asks for.
func (r result) calledBoth() bool {
	return len(r.ToolCalls) == 2 && r.ToolCalls[0].Arguments == `{"city":"Lisbon"}` && r.ToolCalls[1].Arguments == `{"city":"Kyoto"}`
}
