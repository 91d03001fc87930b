package report

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// A view is a report with what its forms for people have in common.
type view struct {
	*Report
	phrases probes.Phrases
	// Problems holds the failures and warnings, gravest first.
	Problems []probes.Finding
}

func (r *Report) view() *view {
	v := &view{Report: r, phrases: r.Phrases()}
	v.Problems = where(r.Results, isProblem)
	slices.SortStableFunc(v.Problems, scoring.Graver)
	return v
}

func (v *view) say(sentence string, values ...any) string { return v.phrases.Say(sentence, values...) }

func where(findings []probes.Finding, keep func(*probes.Finding) bool) []probes.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f probes.Finding) bool { return !keep(&f) })
}

// Outcome returns the verdict's badge.
func (v *view) Outcome() templates.Badge { return templates.Status(v.phrases, v.Verdict.Outcome) }

// Score returns the verdict's score out of 100.
func (v *view) Score() string { return scored(&v.Verdict, v.say("%.1f of 100", v.Verdict.Score)) }

// scored returns a score's text. An inconclusive run shows none, since the little that it tested may all have passed.
func scored(v *scoring.Verdict, text string) string {
	if v.Outcome == scoring.Inconclusive {
		return "–"
	}
	return text
}

// Title names the lane.
func (v *view) Title() string { return oneLine(v.say("%s at %s", v.ClaimedModel, v.Host)) }

// A line answers one of the four questions that a buyer has.
type line struct {
	Topic string
	templates.Badge
	Text string
	// From is the id of the finding that the line repeats, if there is one.
	From string
}

type topic int

const (
	onModel topic = iota
	onBilling
	onProtocol
	onSpeed
)

// topicOf goes by the fault before the group: a contract probe can show a substitution.
func topicOf(f *probes.Finding) topic {
	switch {
	case f.Fault == probes.Substitution || f.ID == reference.ID:
		return onModel
	case f.Fault == probes.Overcharge || f.Group == probes.Billing:
		return onBilling
	case f.Group == probes.Identity && f.Fault != probes.Altered && f.Fault != probes.Defect:
		return onModel
	case f.Group == probes.Perf:
		return onSpeed
	}
	return onProtocol
}

// Overview returns one line each on the model, billing, protocol and speed.
func (v *view) Overview() []line {
	names := []string{onModel: v.say("Model"), onBilling: v.say("Billing"), onProtocol: v.say("Protocol"), onSpeed: v.say("Speed")}
	sound := []func([]probes.Finding) line{onModel: v.modelLine, onBilling: v.billingLine, onProtocol: v.protocolLine, onSpeed: v.speedLine}
	lines := make([]line, len(names))
	for t := range lines {
		about := func(f *probes.Finding) bool { return topicOf(f) == topic(t) }
		findings, problems := where(v.Results, about), where(v.Problems, about)
		if topic(t) == onModel {
			// What a model says of itself must not displace what was measured.
			problems = where(problems, func(f *probes.Finding) bool { return f.Watch || f.Status == probes.Fail || f.ID == reference.ID })
		}
		switch {
		case len(problems) > 0:
			lines[t] = v.problemLine(&problems[0])
		case !slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Status != probes.Skip || !f.Neutral }):
			lines[t] = v.line(probes.Skip, v.say("Left out of this run."))
		case !slices.ContainsFunc(findings, func(f probes.Finding) bool { return f.Status.Tested() }):
			worst := probes.Worst(findings...)
			lines[t] = v.line(worst.Status, worst.Summary)
		default:
			lines[t] = sound[t](findings)
		}
		lines[t].Topic = names[t]
	}
	return lines
}

func (v *view) line(status probes.Status, text string) line {
	return line{Badge: templates.Status(v.phrases, status), Text: oneLine(text)}
}

// problemLine gives just the size of the two common faults. Their findings say the rest.
func (v *view) problemLine(f *probes.Finding) line {
	l := v.line(f.Status, f.Summary)
	switch b, ref := &v.Billing, v.Reference; {
	case !f.Accuses():
	case f.ID == reference.ID && ref != nil:
		l.Text = v.say("%d of %d replies were outside the reference's range.", ref.Differed, ref.Asked)
	case (f.ID == inputProbe || f.ID == outputProbe) && b.InputRatio > 0 && b.OutputRatio > 0 && max(b.InputRatio, b.OutputRatio) >= 1.01:
		l.Text = v.say("Billed %.2f× the true input and %.2f× the true output.", b.InputRatio, b.OutputRatio)
	}
	l.From = f.ID
	return l
}

func (v *view) modelLine(findings []probes.Finding) line {
	for _, f := range findings {
		if f.Footing == probes.OnReference || (f.ID == reference.ID && f.Status != probes.Skip) {
			return v.line(f.Status, f.Summary)
		}
	}
	l := line{Badge: templates.Badge{Tone: templates.Quiet, Word: v.say("Unproven")}}
	switch v.Verdict.Footing {
	case probes.OnPeers:
		l.Text = v.say("It behaves like its peers. Only a reference can establish which model it is.")
	case probes.OnFloor:
		l.Text = v.say("It clears the floor for its tier. Only a reference can establish which model it is.")
	default:
		l.Text = v.say("Only a reference can establish which model it is.")
	}
	return l
}

// The probes that measure the two counts.
const inputProbe, outputProbe = "token_recount", "output_inflation"

func (v *view) billingLine([]probes.Finding) line {
	passed := func(id string) bool { f := v.Result(id); return f != nil && f.Status == probes.Pass }
	switch in := v.Result(inputProbe); {
	case passed(inputProbe) && passed(outputProbe):
		return v.line(probes.Pass, v.say("Input and output tokens are billed as counted."))
	case passed(inputProbe):
		return v.line(probes.Pass, v.say("Input tokens are billed as counted. Output was not tested."))
	case passed(outputProbe):
		return v.line(probes.Pass, v.say("Output tokens are billed as counted. Input was not tested."))
	case in != nil:
		return v.line(in.Status, in.Summary)
	}
	return v.line(probes.Skip, v.say("The token counts were not checked."))
}

func (v *view) protocolLine(findings []probes.Finding) line {
	n := tally(findings)
	if n[probes.Error] > 0 {
		return v.line(probes.Error, v.say("Checks passed: %d. Could not tell: %d.", n[probes.Pass], n[probes.Error]))
	}
	return v.line(probes.Pass, v.say("Every check that ran passed (%d).", n[probes.Pass]))
}

func (v *view) speedLine([]probes.Finding) line {
	if v.Perf.TPSMean > 0 {
		return v.line(probes.Pass, v.say("First text after %.0f ms, then about %.0f tokens a second.", v.Perf.TTFTP50, v.Perf.TPSMean))
	}
	return v.line(probes.Pass, v.say("First text after %.0f ms, and the whole reply after %.0f ms.", v.Perf.TTFTP50, v.Perf.LatencyP50))
}

func tally(findings []probes.Finding) map[probes.Status]int {
	n := map[probes.Status]int{}
	for i := range findings {
		n[findings[i].Status]++
	}
	return n
}

// count says how many of the findings have each status.
func (v *view) count(findings []probes.Finding) string {
	n := tally(findings)
	var parts []string
	add := func(status probes.Status, text string) {
		if n[status] > 0 {
			parts = append(parts, text)
		}
	}
	add(probes.Fail, v.say("%d failed", n[probes.Fail]))
	add(probes.Warn, v.say("%d warned", n[probes.Warn]))
	add(probes.Error, v.say("%d unclear", n[probes.Error]))
	add(probes.Pass, v.say("%d passed", n[probes.Pass]))
	add(probes.Skip, v.say("%d skipped", n[probes.Skip]))
	return strings.Join(parts, v.say(", "))
}

// Totals sums up the run in one line.
func (v *view) Totals() string {
	return strings.Join([]string{v.count(v.Results), spendText(v.phrases, v.Spent), v.Elapsed(), seedText(v.phrases, v.Seed)}, " · ")
}
