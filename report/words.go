package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// visible spells out whatever a terminal would act on, or that would reorder
// the text around it, as in \x1b. Line feeds and tabs stay.
func visible(text string) string {
	var b strings.Builder
	copied := 0
	for i, r := range text {
		var spelt string
		size := utf8.RuneLen(r)
		switch {
		case r >= ' ' && r < 0x7f, r == '\n', r == '\t':
			continue
		case r < utf8.RuneSelf, r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			spelt, size = fmt.Sprintf(`\x%02x`, text[i]), 1
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			spelt = fmt.Sprintf(`\u%04x`, r)
		default:
			continue
		}
		b.WriteString(text[copied:i])
		b.WriteString(spelt)
		copied = i + size
	}
	if copied == 0 {
		return text
	}
	return b.String() + text[copied:]
}

// oneLine is visible for text that must not start a line of its own.
func oneLine(text string) string { return visible(strings.Join(strings.Fields(text), " ")) }

// cost rounds up, so that a spend never reads as less than it was.
func cost(s probes.Spend) string { return s.Cost.RoundUp(4).String() + " " + oneLine(s.Currency) }

func spendText(p probes.Phrases, s probes.Spend) string {
	text := p.Say("%d requests · %d tokens", s.Requests, s.InputTokens+s.OutputTokens)
	if s.Cost != nil {
		text += " · " + cost(s)
	}
	return text
}

// seedText has no thousands separators, so that the seed can be pasted.
func seedText(p probes.Phrases, seed uint64) string {
	return p.Say("seed %s", strconv.FormatUint(seed, 10))
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Elapsed returns how long the run took.
func (v *view) Elapsed() string { return v.say("%.1f s", float64(v.DurationMS)/1000) }

// GroupName returns a group's heading.
func (v *view) GroupName(g probes.Group) string {
	switch g {
	case probes.Contract:
		return v.say("API contract")
	case probes.Stream:
		return v.say("Streaming")
	case probes.Billing:
		return v.say("Billing")
	case probes.Channel:
		return v.say("Route")
	case probes.Perf:
		return v.say("Speed")
	case probes.Identity:
		return v.say("Model")
	case probes.Consistency:
		return v.say("Consistency")
	}
	return oneLine(string(g))
}

// Kind names a problem's fault and what it rests on.
func (v *view) Kind(f probes.Finding) string {
	basis := v.say("a hint")
	switch {
	case f.Basis == probes.Proof:
		basis = v.say("proven")
	case f.Basis == probes.Statistic && f.EValue != nil:
		basis = v.say("statistical, e-value %s", v.eValue(*f.EValue))
	}
	switch f.Fault {
	case probes.Overcharge:
		return v.say("Overcharge: %s", basis)
	case probes.Substitution:
		return v.say("Substitution: %s", basis)
	case probes.Altered:
		return v.say("Altered traffic: %s", basis)
	case probes.Defect:
		return v.say("A defect, which accuses nobody")
	}
	return v.say("A note, which accuses nobody")
}

func (v *view) eValue(e float64) string {
	if e >= 100 {
		return v.say("%.0f", e)
	}
	return strconv.FormatFloat(e, 'g', 3, 64)
}

// Authenticity puts the verdict's first axis into words.
func (v *view) Authenticity() string {
	switch v.Verdict.Authenticity {
	case scoring.Authentic:
		return v.say("Authentic")
	case scoring.AuthenticDegraded:
		return v.say("Authentic, with defects")
	case scoring.ThirdParty:
		return v.say("Third party")
	case scoring.Suspicious:
		return v.say("Suspicious")
	case scoring.Counterfeit:
		return v.say("Not the model sold")
	}
	return v.say("Not established")
}

// Route puts the verdict's second axis into words.
func (v *view) Route() string {
	switch v.Verdict.Channel {
	case scoring.Official:
		return v.say("The vendor's own")
	case scoring.Cloud:
		return v.say("A cloud platform")
	case scoring.Subscription:
		return v.say("Signs of a subscription")
	case scoring.Proxy:
		return v.say("Relayed")
	case scoring.Reconstructed:
		return v.say("Signs of a rebuilt API")
	}
	return v.say("Unknown")
}

// Since introduces the changes since the baseline.
func (v *view) Since() string {
	b := v.Baseline
	text := v.say("The baseline of %s was %s, with a score of %.1f.", date(b.StartedAt), templates.Status(v.phrases, b.Outcome).Word, b.Score)
	if b.Host != v.Host || b.ClaimedModel != v.ClaimedModel {
		text += " " + v.say("It audited another lane: %s at %s.", b.ClaimedModel, b.Host)
	}
	if len(b.Changes) == 0 {
		text += " " + v.say("No result has changed.")
	}
	if b.ExitCode != nil && len(b.Known) > 0 {
		text += " " + v.say("With its known problems set aside (%s), the exit code is %d.", strings.Join(b.Known, ", "), *b.ExitCode)
	}
	return oneLine(text)
}

// Moved returns the badge of a change.
func (v *view) Moved(c Change) templates.Badge {
	switch c.Kind {
	case NewProblem:
		return templates.Badge{Tone: templates.Status(v.phrases, c.Is).Tone, Word: v.say("New")}
	case Eased:
		return templates.Badge{Tone: templates.Caution, Word: v.say("Milder")}
	case Fixed:
		return templates.Badge{Tone: templates.Good, Word: v.say("Fixed")}
	}
	return templates.Badge{Tone: templates.Unsure, Word: v.say("Untested")}
}

// untested lists what was not tested. The model comes first, and then what testing it would cost.
func (v *view) untested() []string {
	list := slices.Clone(v.Verdict.NotTested)
	if price := v.Enrolment(); price != "" && len(list) > 0 && v.Verdict.Footing != probes.OnReference {
		list = slices.Insert(list, 1, price)
	}
	return list
}

// Enrolment says what a reference would cost. It is "" unless one is what the run lacked.
func (v *view) Enrolment() string {
	asked := slices.ContainsFunc(v.Results, func(f probes.Finding) bool { return f.Group == probes.Identity && f.Status.Tested() })
	if !asked || v.Plan.Reference != "" || v.Verdict.Authenticity == scoring.Counterfeit {
		return ""
	}
	var most probes.Spend
	for _, a := range (reference.Enrolment{Requests: reference.Requests(probes.Balanced)}).Bound() {
		each := probes.Spend{Requests: 1, InputTokens: int64(a.Input), OutputTokens: int64(a.Output)}
		if rates := v.Plan.Rates; rates != nil {
			each.Cost, each.Currency = new(rates.Cost(meter.Usage{Input: each.InputTokens, Output: each.OutputTokens})), rates.Currency
		}
		for range a.Most {
			most = most.Plus(each)
		}
	}
	if most.Cost == nil {
		return v.say("Enrolling a reference takes about %d requests, once: at most %d tokens before any hidden reasoning.", most.Requests, most.InputTokens+most.OutputTokens)
	}
	return v.say("Enrolling a reference takes about %d requests, once: at most %s %s before any hidden reasoning.", most.Requests, most.Cost.RoundUp(2).StringFixed(2), oneLine(most.Currency))
}
