package reference

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A Kind is one of the kinds of item.
type Kind string

// The kinds.
const (
	OpeningItems  Kind = "openings"
	AnswerItems   Kind = "answers"
	QuestionItems Kind = "questions"
)

// An Enrolment says how to make a reference.
type Enrolment struct {
	// Trusted is the endpoint to record. Second is another honest host of the
	// same model, and Substitute a model to be told from it; both are optional.
	Trusted, Second, Substitute probes.Target
	// Requests bounds the requests to all of them together.
	Requests int
	// Kinds limits the kinds of item. Empty means all that the model allows.
	Kinds []Kind
}

// The bounds on Enrolment.Requests.
const (
	FewestRequests = 40
	MostRequests   = 20000
)

// Requests returns the size of an enrolment at a depth. Each leaves room for a few refused parameters.
func Requests(d probes.Depth) int { return d.Pick(100, 300, 1000) - 8 }

// Check returns an error for a setting that makes no sense.
func (o Enrolment) Check() error {
	for _, k := range o.Kinds {
		if k != OpeningItems && k != AnswerItems && k != QuestionItems {
			return fmt.Errorf("unknown kind of item %q: use openings, answers or questions", k)
		}
	}
	if o.Requests < FewestRequests || o.Requests > MostRequests {
		return fmt.Errorf("an enrolment takes from %d to %d requests", FewestRequests, MostRequests)
	}
	return nil
}

func (o Enrolment) wants(k Kind) bool { return len(o.Kinds) == 0 || slices.Contains(o.Kinds, k) }

// Bound lists the most that [Enrol] can ask for.
func (o Enrolment) Bound() []probes.Allowance {
	questions := o.questions()
	slopes := len(ask.Units) + 1
	items := max(0, o.Requests-questions-slopes)
	return []probes.Allowance{
		shortRequests("enrol/items", items, items), ask.SlopeRequests("enrol/slopes", slopes, slopes),
		questionRequests("enrol/questions", o.Requests-items-slopes, o.Requests-items-slopes),
	}
}

// questions is the part of the budget that a model able to answer them gets.
func (o Enrolment) questions() int {
	switch {
	case !o.wants(QuestionItems):
		return 0
	case o.wants(OpeningItems) || o.wants(AnswerItems):
		return o.Requests * 2 / 5
	}
	return o.Requests
}

func shortRequests(series string, usual, most int) probes.Allowance {
	return probes.Allowance{Series: series, Usual: usual, Most: most, Input: 220, Output: openingLimit}
}

func questionRequests(series string, usual, most int) probes.Allowance {
	return probes.Allowance{Series: series, Usual: usual, Most: most, Input: 400 * questionsInPack, Output: ask.PackLimit(generator.Hard, questionsInPack)}
}

type enrolment struct {
	*probes.Case
	Enrolment
	outage *Outage
}

// An Outage is the error of an enrolment in which most of a round failed, as
// when credit runs out. What was left would make a weak reference, so nothing more is asked.
type Outage struct {
	// Steps are those that failed. The enrolment can carry on once their exchanges are forgotten.
	Steps []string
	of    int
	to    probes.Target
	why   string
}

func (o *Outage) Error() string {
	return fmt.Sprintf("%d of the last %d requests to the %s failed: %s", len(o.Steps), o.of, cmp.Or(o.to, "endpoint"), o.why)
}

func (e *enrolment) ask(to probes.Target, steps ...probes.Step) []*probes.Exchange {
	if e.outage != nil {
		return nil
	}
	for i := range steps {
		steps[i].To = to
	}
	exchanges := e.AskAll(steps...)
	o := &Outage{of: len(steps), to: to}
	for i, x := range exchanges {
		// A small model may have no room for graded questions, and is enrolled without them.
		if !x.Completed() && (!x.Unsupported() || steps[i].Request.MaxTokens <= openingLimit) {
			o.Steps, o.why = append(o.Steps, x.Step), e.Trouble(x)
		}
	}
	// A live reference has no later run to carry on in.
	if to != probes.Reference && !e.Waiting() && len(o.Steps) > max(1, len(steps)/2) {
		e.outage = o
	}
	return exchanges
}

func (e *enrolment) otherHosts() (n int) {
	for _, to := range []probes.Target{e.Second, e.Substitute} {
		if to != "" {
			n++
		}
	}
	return n
}

// easySurvey is how many easy packs show whether a model can do graded questions at all.
const easySurvey = 6

// Enrol makes a reference from the case's exchanges, and asks for those it
// lacks. Its result means nothing while the case is waiting.
func Enrol(c *probes.Case, o Enrolment) (*File, error) {
	e := &enrolment{Case: c, Enrolment: o}
	f := &File{Version: Version, Model: c.Claimed, Created: c.Started.Truncate(time.Second), Salt: salt(c.Plan)}
	first := e.ask(e.Trusted, new(newOpening(c.Plan, 0)).step(ask.ID("enrol/opening", 0), true))[0]
	if !first.Completed() {
		return nil, fmt.Errorf("the endpoint did not answer: %s", c.Trouble(first))
	}
	f.Slopes = ask.Slopes(c, e.Trusted, "enrol/slopes")
	budget := o.Requests - easySurvey - surveyedOpenings - len(ask.Units) - 1
	logprobs := o.wants(OpeningItems) && len(e.askOpenings(0, surveyedOpenings)) > 0
	skill, able := e.surveySkill(easySurvey)
	f.Skill = skill
	if questions := min(o.questions(), budget); able && questions > 0 {
		e.enrolSkill(skill, questions)
		budget -= questions
	}
	// Answers serve a lane that refuses temperature. A model too weak for questions is too weak to pack them.
	answers := budget
	switch {
	case !o.wants(AnswerItems), logprobs && !able:
		answers = 0
	case logprobs:
		answers = budget / 3
	}
	if logprobs {
		f.Openings = e.enrolOpenings(budget - answers + surveyedOpenings)
	}
	if answers > 0 {
		f.Answers = e.enrolAnswers(answers)
	}
	if e.outage != nil {
		return nil, e.outage
	}
	if f.Check() != nil {
		return nil, errors.New("too few replies could be used: openings need log probabilities, and questions a model that gets easy ones right")
	}
	return f, nil
}

const surveyedOpenings = 2

// salt comes from the enrolment's secret seed, so that one seed makes one reference.
func salt(p *probes.Plan) string {
	r := p.Rand("salt")
	return fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64())
}

// liveTuning is how many requests tune each kind of item before a live comparison begins.
const liveTuning = 8

// survey learns enough of a live reference to compare a lane with it. Each
// request to the lane then has a twin, which enrols and calibrates as it goes.
func survey(c *probes.Case) (*File, *probes.Exchange) {
	e := &enrolment{Case: c, Enrolment: Enrolment{Trusted: probes.Reference}}
	first := e.ask(e.Trusted, new(newOpening(c.Plan, 0)).step(ask.ID("enrol/opening", 0), true))[0]
	if !first.Completed() {
		return nil, first
	}
	f := &File{}
	items := e.askOpenings(0, 1)
	if len(items) == 0 && len(first.Reply().Logprobs) > 0 {
		items = e.askOpenings(1, 3)
	}
	if len(items) > 0 {
		f.Openings = &Openings{Items: items, Noise: e.measureNoise(items[:1])}
	} else if a, _ := e.tuneAnswers(0); !e.Waiting() {
		a.Tuning = append(a.Tuning, e.sampleAtRandom(a, e.Trusted, "enrol/answers", liveTuning*max(1, 3/a.Pack))...)
		if len(a.Tuning) > 0 {
			f.Answers = a
		}
	}
	skill, able := e.surveySkill(1)
	if f.Skill = skill; able {
		e.tuneSkill(skill, liveTuning/2)
	}
	return f, first
}
