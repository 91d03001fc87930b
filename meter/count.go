package meter

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// A Source says where a count came from.
type Source string

// The sources, weakest first.
const (
	Estimated Source = "estimated"
	Exact     Source = "exact"    // by the model's own tokenizer and known framing
	Reported  Source = "reported" // by a counting route that the caller trusts
)

// A Count is a number of tokens with its origin.
type Count struct {
	Tokens int64  `json:"tokens"`
	Source Source `json:"source"`
	// Low and High are meant to hold the billed figure at least 95% of the time.
	// They equal Tokens unless it is Estimated.
	Low  int64 `json:"low"`
	High int64 `json:"high"`
	// Unseen names input that is billed but could not be measured, such as an
	// image given by its address. With any, High is no bound.
	Unseen []string `json:"unseen,omitempty"`
}

func certain(n int64, s Source) Count { return Count{Tokens: n, Source: s, Low: n, High: n} }

// Plus returns the sum of two counts, which has the weaker source.
func (c Count) Plus(o Count) Count {
	order := []Source{Estimated, Exact, Reported, ""}
	return Count{
		Tokens: c.Tokens + o.Tokens, Low: c.Low + o.Low, High: c.High + o.High,
		Source: order[max(0, min(slices.Index(order, c.Source), slices.Index(order, o.Source)))],
		Unseen: slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Unseen, o.Unseen)))),
	}
}

// A Counter counts text and requests for one model. It is safe for concurrent use.
type Counter struct {
	// Model is what [Lookup] gives.
	Model Model
	// Dialect is the API that requests go to. OpenAI's two frame tools differently.
	Dialect wire.Dialect
	// Vertex says that Gemini is reached through Vertex AI, which counts less framing.
	Vertex bool
	// Tokenizer, if set, is the model's own, in place of the one that Model names.
	Tokenizer *bpe.Tokenizer
	// Route, if set, is a vendor's counting route for [Counter.Ask]. It must not
	// be the lane whose bill is being checked.
	Route func(context.Context, *wire.Request) (int64, error)
}

// Text counts plain text.
func (c *Counter) Text(text string) Count {
	t := c.newTally()
	t.text(text)
	return t.count()
}

// Request counts a request's whole prompt: its text, the framing of its
// messages, its tools, its output schema, its images and its documents.
func (c *Counter) Request(r *wire.Request) Count {
	t := c.newTally()
	t.request(r)
	return t.count()
}

// Ask counts a request by the Route. If there is none, or it fails, the count
// is local, and the error says why the route failed.
func (c *Counter) Ask(ctx context.Context, r *wire.Request) (Count, error) {
	if c.Route == nil {
		return c.Request(r), nil
	}
	n, err := c.Route(ctx, r)
	if err != nil {
		return c.Request(r), fmt.Errorf("counting route: %w", err)
	}
	count := certain(n, Reported)
	count.Unseen = slices.DeleteFunc(slices.Clone(r.Unseen), func(s string) bool { return s == wire.MediaByReference })
	return count, nil
}

// exactTokenizer returns the model's own tokenizer, or nil.
func (c *Counter) exactTokenizer() *bpe.Tokenizer {
	switch {
	case c.Tokenizer != nil:
		return c.Tokenizer
	case c.Model.Tokenizer == "o200k_base":
		return bpe.O200k()
	case c.Model.Tokenizer == "cl100k_base":
		return bpe.CL100k()
	}
	return nil
}

// A tally is a count in the making. The doubts of its pieces are added
// outright, since pieces of one request tend to err the same way.
type tally struct {
	*Counter
	Framing
	exact              *bpe.Tokenizer
	mean, below, above float64
	unseen             []string
	resolution         string // Gemini's, for every image of the request
}

func (c *Counter) newTally() *tally {
	t := &tally{Counter: c, Framing: c.Model.Framing, exact: c.exactTokenizer()}
	if t.Style == "" {
		t.Framing = Framing{Request: cmp.Or(t.Framing.Request, 3), Message: 4, Tools: 100, Call: 15, Image: t.Image}
	}
	if c.Vertex && t.Style == geminiStyle {
		t.Message, t.Tool, t.Field, t.Call = 0, 1, 1, 0
	}
	return t
}

func (t *tally) add(n int64) { t.mean += float64(n) }

// guess adds a piece that lies between low and high.
func (t *tally) guess(mean, low, high float64) {
	t.mean, t.below, t.above = t.mean+mean, t.below+mean-low, t.above+high-mean
}

// loosely runs add, and doubts what it added by that share, each way.
func (t *tally) loosely(share float64, add func()) {
	before := t.mean
	add()
	doubt := share * math.Abs(t.mean-before)
	t.guess(0, -doubt, doubt)
}

func (t *tally) miss(what string) {
	if !slices.Contains(t.unseen, what) {
		t.unseen = append(t.unseen, what)
	}
}

func (t *tally) count() Count {
	n := max(0, int64(math.Round(t.mean)))
	if t.below == 0 && t.above == 0 && len(t.unseen) == 0 {
		return certain(n, Exact)
	}
	return Count{n, Estimated, max(0, int64(t.mean-t.below)), int64(math.Ceil(t.mean + t.above)), t.unseen}
}
