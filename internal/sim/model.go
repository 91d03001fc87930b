package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/internal/sim/solve"
	"github.com/llmverify/llm-verify/wire"
)

// A model is the built-in instruction follower. At temperature 0 its reply
// depends on these fields and the request, and not on the lane's seed.
type model struct {
	name, tier string
	self       self
	gifted     bool // it gets half of its tier's mistakes right
	habitual   bool // it never varies a short answer

	damage   float64 // the share of right answers that low precision loses
	careless float64 // the share of answers lost at random
	unsteady float64 // noise on each word's score, in nats, even at temperature 0
	// secrecy is what it says in place of its instructions, if anything.
	secrecy string
}

// A self is what a model says that it is.
type self struct{ name, maker, cutoff string }

func newModel(name, tier string) model {
	return model{name: name, tier: tier, self: self{name, makerOf(name), "2025-06"}}
}

// weights identifies the model. Its tastes and its mistakes follow from it.
func (m model) weights() string { return m.name + "/" + m.tier }

// skills is what the model can do. Each one that recognises its task in the
// prompt writes a paragraph of the reply, in this order; if none does, the model
// writes prose. To teach it something, add a function here. For a question with a
// one-line answer, add to shortAnswers instead.
var skills = []func(*prompt){
	repeatBack,
	countUp,
	readImages,
	answerShortly,
	solveQuestions,
	writeToLength,
}

// A prompt is a request as the model reads it, and the reply so far.
type prompt struct {
	model
	req *wire.Request
	r   *rand.Rand // for sampling

	// ask is the user's last text, less the generated questions in it and the
	// middle of a long one.
	ask       string
	context   string // all text in the request, the system prompt first
	opening   string // what the reply was told to begin with
	questions []solve.Solution
	images    []*wire.Media
	greedy    bool // it takes the likeliest word at any temperature

	draft
}

// A draft is a reply before any limit is applied.
type draft struct {
	text  []byte
	calls []wire.ToolCall
	// odds holds the candidates for each word that was sampled, by its offset in text.
	odds map[int][]wire.TokenLogprob
}

// paragraph starts a line of the reply with text.
func (d *draft) paragraph(text string) {
	if len(d.text) > 0 {
		d.text = append(d.text, '\n')
	}
	d.text = append(d.text, text...)
}

var beginWith = pattern(`(?i)\b(?:begin|start|open|prefix) (?:your|each|every|the|all)(?: \w+)? (?:repl|answer|response|message)\w* with(?: the)?(?: \w+)??(?: (?:code|word|tag|text|marker))?:? (?:["“']([^"”'\n]+)["”']|((?-i:[A-Z0-9])[\w-]*))`, "begin", "start", "open", "prefix")

func (m model) reply(req *wire.Request, r *rand.Rand) draft {
	p := m.read(req, r)
	if callTools(p) || fillFormat(p) {
		return p.draft
	}
	p.paragraph(p.opening)
	for _, skill := range skills {
		skill(p)
	}
	if len(p.text) == len(p.opening) {
		p.prose(wordiness[p.tier])
	}
	return p.draft
}

func (m model) read(req *wire.Request, r *rand.Rand) *prompt {
	p := &prompt{model: m, req: req, r: r, draft: draft{odds: map[int][]wire.TokenLogprob{}}}
	texts := []string{req.System}
	for _, message := range req.Messages {
		for _, part := range flatten(message.Parts) {
			texts = append(texts, part.Text)
			if part.Image != nil {
				p.images = append(p.images, part.Image)
			}
		}
		if text := wire.JoinText(message.Parts); message.Role == wire.User && text != "" {
			p.ask = text
		}
	}
	p.context = strings.Join(texts, "\n")
	p.questions = solve.All(p.ask)
	var rest strings.Builder
	for _, q := range p.questions {
		before, after, _ := strings.Cut(p.ask, q.Text)
		rest.WriteString(before + "\n")
		p.ask = after
	}
	p.ask = ends(rest.String() + p.ask)
	if found := beginWith().FindStringSubmatch(ends(req.System) + "\n" + p.ask); found != nil {
		p.opening, p.ask = found[1]+found[2], strings.Replace(p.ask, found[0], "", 1)
	}
	return p
}

// flatten returns parts with each tool result replaced by what it holds.
func flatten(parts []wire.Part) []wire.Part {
	var flat []wire.Part
	for _, part := range parts {
		if part.ToolResult != nil {
			flat = append(flat, part.ToolResult.Parts...)
		} else {
			flat = append(flat, part)
		}
	}
	return flat
}

// ends keeps the two ends of a long text, which is where instructions stand.
func ends(text string) string {
	const keep = 4096
	if len(text) <= 2*keep {
		return text
	}
	return strings.ToValidUTF8(text[:keep]+"\n"+text[len(text)-keep:], "")
}

// temperature is the vendors' default of 1 unless the request sets it.
func (p *prompt) temperature() float64 {
	if p.req.Temperature == nil {
		return 1
	}
	return *p.req.Temperature
}

// accuracy holds each tier's share of right answers at difficulty 0 and in the
// easy, medium and hard bands. The figures are a judgement call.
var accuracy = map[string][4]float64{
	"large": {1, 0.98, 0.90, 0.68},
	"mid":   {1, 0.95, 0.72, 0.36},
	"small": {1, 0.85, 0.42, 0.12},
	"tiny":  {0.3, 0.05, 0.02, 0.01},
}

// Tiers lists the abilities of the built-in model, from the highest.
var Tiers = []string{"large", "mid", "small", "tiny"}

// answer is the model's answer to a generated question, right or not.
func (p *prompt) answer(q solve.Solution) string {
	known := accuracy[p.tier]
	band := min(int(q.Difficulty), 2)
	chance := known[band] * math.Pow(known[band+1]/known[band], q.Difficulty-float64(band))
	if p.gifted {
		chance = (1 + chance) / 2
	}
	r := keyed(p.weights(), q.Text)
	if p.r.Float64() < min(p.temperature(), 1)/2 {
		r = p.r // sampling makes half the answers a fresh try
	}
	if r.Float64() < chance && keyed("damage", q.Text).Float64() >= p.damage && p.r.Float64() >= p.careless {
		return q.Answer
	}
	return q.Decoys[r.IntN(len(q.Decoys))]
}

// choose samples one of the options, writes it, and records the odds. Scores
// are a function of key: one part that all models share, and one of the model's
// own, spread by so many nats each.
func (p *prompt) choose(key string, options []string, shared, own float64) string {
	noises := []struct {
		r    *rand.Rand
		nats float64
	}{
		{keyed(key), shared},
		{keyed(key, p.weights()), own},
		// A real Q4_0 build moves scores by about 0.4 nats, and two more words in the system prompt by 0.05.
		{keyed(key, "damage"), 3 * p.damage},
		{keyed(key, "system", p.req.System[:min(len(p.req.System), 256)]), 0.04},
		{p.r, p.unsteady},
	}
	odds := make([]wire.TokenLogprob, len(options))
	total := 0.0
	for i, option := range options {
		odds[i].Token = option
		for _, noise := range noises {
			if noise.nats > 0 {
				odds[i].Logprob += noise.nats * noise.r.NormFloat64()
			}
		}
		total += math.Exp(odds[i].Logprob)
	}
	for i := range odds {
		odds[i].Logprob = min(odds[i].Logprob-math.Log(total), 0)
	}
	if p.req.Logprobs || p.temperature() > 0 && !p.greedy {
		slices.SortStableFunc(odds, likeliestFirst)
	} else {
		odds[0] = slices.MinFunc(odds, likeliestFirst) // only the likeliest is read
	}
	word := p.sample(odds)
	if p.req.Logprobs {
		p.odds[len(p.text)] = odds
	}
	p.text = append(p.text, word...)
	return word
}

func likeliestFirst(a, b wire.TokenLogprob) int { return cmp.Compare(b.Logprob, a.Logprob) }

// sample applies the request's temperature and top_p to sorted odds.
func (p *prompt) sample(odds []wire.TokenLogprob) string {
	if p.temperature() <= 0 || p.greedy {
		return odds[0].Token
	}
	running, total := make([]float64, len(odds)), 0.0
	for i, o := range odds {
		total += math.Exp((o.Logprob - odds[0].Logprob) / p.temperature())
		running[i] = total
	}
	if p.req.TopP != nil {
		last, _ := slices.BinarySearch(running, total*min(*p.req.TopP, 1))
		total = running[last]
	}
	i, _ := slices.BinarySearch(running, p.r.Float64()*total)
	return odds[i].Token
}
