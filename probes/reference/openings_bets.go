package reference

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// openingBets puts openings to a lane.
type openingBets struct {
	*trial
	bank           Openings
	text, logprobs *Stream

	// queue holds the items still to ask.
	queue []Opening
	// paired holds the items that a live reference has answered. Repeating says
	// that it is asked each one twice, since it may not keep to its own replies.
	paired               []Opening
	repeating, rechecked bool
	// alarmed holds the replies whose text scored.
	alarmed []alarm
	strayed map[string]stray
	// askLogprobs counts the requests that are to ask for them after an alarm.
	askLogprobs int
	noLogprobs  bool
	off         bool
}

// A stray is the request that first got a reply which left its path.
type stray struct {
	prompt string
	at     int
}

type alarm struct {
	item  Opening
	reply string
}

// ShuffledTogether is how many openings a run shuffles at a time, which keeps the most telling near the front.
const ShuffledTogether = 48

func newOpeningBets(t *trial, bank *Openings) *openingBets {
	b := &openingBets{trial: t, bank: *bank, strayed: map[string]stray{}, askLogprobs: 2, repeating: !bank.steady()}
	b.text = t.stream(Text, 4, stats.Null{Calibration: bank.Text, Tolerance: textTolerance})
	b.logprobs = t.stream(Logprobs, 2, stats.Null{Calibration: bank.Logprobs, Tolerance: logprobTolerance})
	b.text.Gap = bank.gap()
	b.queue = slices.Clone(bank.Items)
	if t.Fixed == 0 {
		r := t.Rand("reference/order")
		for part := range slices.Chunk(b.queue, ShuffledTogether) {
			r.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
		}
	}
	return b
}

func (b *openingBets) usable() bool { return !b.off && (b.live || len(b.queue) > 0) }

// Log probabilities can be faked, and asking for them marks a test. So most
// requests leave them out, and only those can clear a lane.
const logprobsEvery, logprobsAfterAlarm = 6, 12

func (b *openingBets) next(id string) request {
	n := b.Openings
	var o Opening
	if b.live {
		o = newOpening(b.Plan, n)
	} else {
		o, b.queue = b.queue[0], b.queue[1:]
	}
	b.Openings++
	logprobs := !b.noLogprobs && (n%logprobsEvery == logprobsEvery-1 || (b.askLogprobs > 0 && n%4 != 3))
	b.askLogprobs = max(0, b.askLogprobs-1)
	r := request{step: o.step(id, logprobs), shape: o.Shape, private: !b.live}
	if b.live {
		r.twins = []probes.Step{o.step(ask.ID("enrol/opening", n), true)}
		if b.repeating {
			r.twins = append(r.twins, o.step(id+"/repeat", true))
		}
	}
	r.observe = func(x *probes.Exchange, twins []*probes.Exchange) {
		if b.live {
			if !o.record(twins[0]) {
				return
			}
			b.paired = append(b.paired, o)
		}
		if len(twins) > 1 {
			b.calibrate(b.bank.compare(&o, twins[1]))
		}
		b.observe(o, x, logprobs)
	}
	return r
}

func (b *openingBets) calibrate(repeats ...likeness) {
	for _, l := range repeats {
		b.bank.calibrate(l)
	}
	b.text.Null.Calibration, b.logprobs.Null.Calibration = b.bank.Text, b.bank.Logprobs
}

// rechecks is how many repeats a live reference must keep to before a lane is accused of leaving it.
const rechecks = 8

// recheck asks a live reference the same items again. It was taken for steady on
// one repeat, which an endpoint with several backends often passes by chance.
func (b *openingBets) recheck() {
	if b.repeating || b.rechecked || len(b.paired) == 0 {
		return
	}
	b.rechecked = true
	item := func(n int) *Opening { return &b.paired[len(b.paired)-1-n%len(b.paired)] }
	var repeats []likeness
	for n, x := range b.AskAll(ask.Steps(0, rechecks, func(n int) probes.Step {
		step := item(n).step(ask.ID("reference/recheck", n), true)
		step.Purpose, step.To = "The same request again: does the reference keep to its own reply?", probes.Reference
		return step
	})...) {
		repeats = append(repeats, b.bank.compare(item(n), x))
	}
	if b.repeating = slices.ContainsFunc(repeats, likeness.moved); b.repeating {
		b.calibrate(repeats...)
	}
}

func (b *openingBets) observe(o Opening, x *probes.Exchange, askedLogprobs bool) {
	switch {
	case x.Dropped(wire.ParamTemperature) || x.Dropped(wire.ParamSystem):
		b.off = true
		return
	case !o.comparable(x):
		b.queue = slices.DeleteFunc(b.queue, func(o Opening) bool { return o.Shape == WithTools })
		return
	}
	// Servers lay tools out in their own ways, so a reply counts only if the prompts were the same size.
	if n, _ := ask.Prompt(x); o.Shape == WithTools && x.Completed() && n != o.Input {
		return
	}
	l := b.bank.compare(&o, x)
	if max(l.text, l.logprobs) > stats.Quiet && b.canned(&o, x) {
		l = likeness{}
	}
	excuse := b.excuseFor(x, o.Input, true)
	b.bet(b.text, Bet{Score: l.text, Unanswered: !l.answered, Announced: askedLogprobs && l.measured, Excuse: excuse})
	if l.measured {
		b.bet(b.logprobs, Bet{Score: l.logprobs, Excuse: excuse})
		b.Distances = append(b.Distances, round(l.distance))
	}
	b.noLogprobs = b.noLogprobs || (askedLogprobs && l.answered && len(path(x)) == 0)
	if l.text >= stats.Marked {
		b.alarmed = append(b.alarmed, alarm{o, x.Reply().Text})
	}
	// An item that has scored is never asked again, so a host's quirk counts once.
	if max(l.text, l.logprobs) >= stats.Marked {
		b.askLogprobs = logprobsAfterAlarm
	} else if l.text == stats.Quiet && l.logprobs == stats.Quiet && !b.live {
		b.queue = append(b.queue, o)
	}
}

// canned reports whether another item has left its path with this same reply. It is then a
// standing notice, which no list of refusals would know, and the earlier bets on it are taken back.
func (b *openingBets) canned(o *Opening, x *probes.Exchange) bool {
	reply, _ := x.Text()
	first, seen := b.strayed[reply]
	if !seen && probes.Words(reply) >= noticeWords {
		b.strayed[reply] = stray{o.Prompt, b.at}
	}
	if !seen || first.prompt == o.Prompt {
		return false
	}
	for _, s := range []*Stream{b.text, b.logprobs} {
		if i := slices.IndexFunc(s.Bets, func(bet Bet) bool { return bet.At == first.at }); i >= 0 {
			s.Bets[i] = Bet{At: first.at, Unanswered: true}
		}
	}
	b.alarmed = slices.DeleteFunc(b.alarmed, func(a alarm) bool { return a.item.Prompt == first.prompt })
	return true
}

// A model's own short preamble can come again for any prompt, and is no notice.
const noticeWords = 6

// greedyTries bounds the requests that greedy makes.
const greedyTries = 3

// greedy reports whether the lane keeps to temperature 0. One that samples
// leaves every path, whatever its model. One that does not gives the same reply
// again or, if it routes between two models, the reference's. A recorded path can
// be too short to know that by, so the first item is asked twice: of three replies
// from two models, two agree.
func (b *openingBets) greedy() bool {
	if b.logprobs.E() >= 1/b.Level {
		return true // sampling does not move log probabilities
	}
	var before string
	for n := range greedyTries {
		if len(b.alarmed) == 0 {
			break
		}
		a := b.alarmed[n/2%len(b.alarmed)]
		step := a.item.step(ask.ID("reference/steady", n), false)
		step.Purpose, step.Private = "The same request again: does the lane keep to temperature 0?", !b.live
		reply, _ := b.Ask(step).Text()
		b.Controls++
		var own strings.Builder
		for _, f := range a.item.Path {
			own.WriteString(f.Token)
		}
		if beginAlike(reply, a.reply) || beginAlike(reply, own.String()) || n == 1 && beginAlike(reply, before) {
			return true
		}
		before = reply
	}
	return false
}

// beginAlike reports whether two replies share their first eight words, which samples of an open-ended sentence rarely do.
func beginAlike(a, b string) bool {
	x, y := strings.Fields(a), strings.Fields(b)
	return len(x) > 0 && slices.Equal(x[:min(len(x), 8)], y[:min(len(y), 8)])
}
