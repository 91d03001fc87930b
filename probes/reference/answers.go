package reference

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mat"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Answers holds what the trusted model answered to short items, when it sampled freely.
type Answers struct {
	Items []string `json:"items"`
	// Pack is how many items go in a request. Zero means that each is a whole prompt, recorded elsewhere.
	Pack int `json:"pack"`
	// Numeric says that every answer was a number, which is then read from anywhere in a reply.
	Numeric bool `json:"numeric,omitempty"`
	// Reasoned says that the model thought before it answered.
	Reasoned bool `json:"reasoned,omitempty"`
	// Tuning chooses what to bet on, and Calibration shows how often the model itself would score.
	Tuning      []Sample `json:"tuning"`
	Calibration []Sample `json:"calibration"`
	// Substitute holds a known substitute's answers.
	Substitute []Sample `json:"substitute,omitempty"`
}

// A Sample is one request's items and the first word of each answer.
type Sample struct {
	Items []int    `json:"items"`
	Words []string `json:"words"`
	// Input is the prompt's size as the trusted endpoint reported it.
	Input int64 `json:"input_tokens,omitempty"`
}

const (
	packSize, packBank = 10, 30
	// A model that cannot answer packs is screened on screenedItems, and keeps singleBank of them.
	screenedItems, singleBank = 18, 6
	// fewestSamples is the least with which a constant answer can be told from another within a run.
	fewestSamples = 10
	answerSystem  = "You are a helpful assistant."
)

func (a *Answers) valid() bool {
	if a == nil {
		return true
	}
	return a.Pack >= 0 && a.Pack <= len(a.Items) && len(a.Tuning) > 0 && len(a.Calibration) > 0 &&
		!slices.ContainsFunc(slices.Concat(a.Tuning, a.Calibration, a.Substitute), func(s Sample) bool {
			return len(s.Items) != max(a.Pack, 1) || len(s.Words) == 0 || a.Pack > 0 && len(s.Words) != a.Pack ||
				slices.Min(s.Items) < 0 || slices.Max(s.Items) >= len(a.Items)
		})
}

// draw picks a request's items, as enrolment did.
func (a *Answers) draw(r *rand.Rand) []int {
	if a.Pack == 0 {
		return a.Calibration[r.IntN(len(a.Calibration))].Items
	}
	return r.Perm(len(a.Items))[:a.Pack]
}

// sizes returns each item's part of a request's input count, or nil unless such parts explain every sample's.
func (a *Answers) sizes() []float64 {
	const spare = 4 // samples beyond those that any parts would fit
	samples := slices.Concat(a.Tuning, a.Calibration)
	if a.Pack == 0 || len(a.Items) > packBank || len(samples) < len(a.Items)+spare {
		return nil
	}
	holds, inputs := mat.NewDense(len(samples), len(a.Items), nil), mat.NewVecDense(len(samples), nil)
	for i, s := range samples {
		for _, item := range s.Items {
			holds.Set(i, item, 1)
		}
		inputs.SetVec(i, float64(s.Input))
	}
	var parts mat.VecDense
	if parts.SolveVec(holds, inputs) != nil {
		return nil
	}
	sizes := parts.RawVector().Data
	if slices.ContainsFunc(samples, func(s Sample) bool { return math.Abs(sumOf(sizes, s.Items)-float64(s.Input)) > 0.01 }) {
		return nil
	}
	return sizes
}

func sumOf(sizes []float64, items []int) (sum float64) {
	for _, item := range items {
		sum += sizes[item]
	}
	return sum
}

func (a *Answers) step(id string, items []int) probes.Step {
	prompt, limit := a.Items[items[0]], 256
	if a.Pack > 0 {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = a.Items[item]
		}
		prompt, limit = packPrompt(texts), 32+16*len(items)
	}
	step := ask.Text(id, "Preferences and recall, to be set beside the reference's.", prompt, limit)
	step.Request.Temperature = new(1.0)
	if a.Pack > 0 {
		step.Request.System = answerSystem
	}
	if a.Pack == 1 {
		step.Request.Stop = []string{". ", ", "}
	}
	return step
}

// read returns what a reply answered, unless it is an error, a refusal or mostly missing.
func (a *Answers) read(items []int, x *probes.Exchange) (Sample, bool) {
	text, ok := x.Text()
	s := Sample{Items: items, Words: a.words(text)}
	s.Input, _ = ask.Prompt(x)
	given := len(slices.DeleteFunc(slices.Clone(s.Words), func(w string) bool { return w == "" }))
	return s, ok && !generator.Refuses(text) && given > 0 && 2*given > a.Pack
}

// words returns the first word of each numbered line, or else of the reply.
func (a *Answers) words(text string) []string {
	lines := ask.Numbered(text)
	if a.Pack == 1 || (a.Pack == 0 && len(lines) < 3) {
		return []string{a.word(text)}
	}
	words := make([]string, cmp.Or(a.Pack, len(lines)))
	for i := range words {
		answer := lines[i+1]
		// A model may restate the question before its answer.
		if at := strings.LastIndexAny(answer, ":?"); at >= 0 && a.word(answer[at:]) != "" {
			answer = answer[at:]
		}
		words[i] = a.word(answer)
	}
	return words
}

func (a *Answers) word(text string) string {
	text = norm.NFKC.String(text) // or an accent stored apart from its letter would end the word
	fields := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if digits := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) }); a.Numeric && len(digits) > 0 {
		return digits[len(digits)-1] // after any restating of the range
	}
	if len(fields) == 0 {
		return ""
	}
	runes := []rune(fields[0])
	return string(runes[:min(len(runes), 16)])
}

// slot names the ith answer of a sample: an item, or a line of a recorded prompt.
func (s *Sample) slot(i int) int {
	if len(s.Items) > 1 {
		return s.Items[i%len(s.Items)]
	}
	return s.Items[0]<<8 | i&0xff
}

// split keeps two samples in five for tuning.
func (a *Answers) split(samples []Sample) {
	cut := len(samples) * 2 / 5
	a.Tuning, a.Calibration = append(a.Tuning, samples[:cut]...), samples[cut:]
}

// sample asks n requests of a target, and returns those that were answered.
func (e *enrolment) sample(a *Answers, to probes.Target, series string, n int, draw func(n int) []int) (samples []Sample) {
	drawn := make([][]int, n)
	steps := ask.Steps(0, n, func(n int) probes.Step {
		drawn[n] = draw(n)
		return a.step(ask.ID(series, n), drawn[n])
	})
	for i, x := range e.ask(to, steps...) {
		if s, ok := a.read(drawn[i], x); ok {
			samples = append(samples, s)
			a.Reasoned = a.Reasoned || to == e.Trusted && reasoned(x)
		}
	}
	return samples
}

func (e *enrolment) sampleAtRandom(a *Answers, to probes.Target, series string, n int) []Sample {
	return e.sample(a, to, series, n, func(n int) []int { return a.draw(e.Rand(ask.ID(series, n))) })
}

// tuneAnswers packs the items if the model can answer packs. If not, it screens
// single items, and keeps those with the steadiest answers.
func (e *enrolment) tuneAnswers(screening int) (a *Answers, spent int) {
	const tries = 2
	a = &Answers{Items: shortItems(e.Rand("items"), packBank), Pack: packSize}
	a.Tuning = e.sampleAtRandom(a, e.Trusted, "enrol/pack", tries)
	if len(a.Tuning) == tries && !slices.ContainsFunc(a.Tuning, func(s Sample) bool {
		return slices.Contains(s.Words, "") || len(slices.Compact(slices.Sorted(slices.Values(s.Words)))) < packSize*4/5
	}) && !e.restates(a) {
		return a, tries
	}
	a = &Answers{Items: a.Items[:screenedItems], Pack: 1}
	if screening < 3*screenedItems {
		a.Items = a.Items[:singleBank/2]
		return a, tries
	}
	table := newTable(e.sample(a, e.Trusted, "enrol/screen", screening, func(n int) []int { return []int{n % screenedItems} }))
	order := e.Rand("items/order").Perm(screenedItems)
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(table.agreement(j<<8), table.agreement(i<<8)) })
	kept := &Answers{Pack: 1}
	for _, i := range order[:singleBank] {
		kept.Items = append(kept.Items, a.Items[i])
	}
	return kept, tries + screening
}

// restates reports whether a weak model copied a pack's questions in place of answering them.
func (e *enrolment) restates(a *Answers) bool {
	copied := 0
	for _, s := range a.Tuning {
		for i, word := range s.Words {
			if word == a.word(a.Items[s.Items[i]]) {
				copied++
			}
		}
	}
	return copied > 1
}

func (e *enrolment) enrolAnswers(budget int) *Answers {
	a, spent := e.tuneAnswers(budget / 5)
	budget -= spent
	if e.Substitute != "" {
		a.Substitute = e.sampleAtRandom(a, e.Substitute, "enrol/substitute/answers", budget/6)
		budget -= budget / 6
	}
	var second []Sample
	if e.Second != "" {
		second = e.sampleAtRandom(a, e.Second, "enrol/second/answers", budget/2)
		budget -= budget / 2
	}
	samples := append(e.sampleAtRandom(a, e.Trusted, "enrol/answers", budget), second...)
	if len(samples) < fewestSamples {
		return nil
	}
	e.Rand("answers/split").Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
	a.split(samples)
	return a
}
