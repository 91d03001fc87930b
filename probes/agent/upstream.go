package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// mirrored returns the contract, stream and billing requests that go both ways.
func mirrored(p *probes.Plan) []probes.Step {
	padded, _ := ask.Padded(p, 0)
	system, _ := ask.System(p, ask.AsString, 0, ask.ShortSystem)
	steps := []probes.Step{ask.Ping(p), padded, system, ask.Plain(p), ask.Timed(p)[0]}
	if p.Depth == probes.Fast {
		return steps
	}
	lookups := ask.FirstLookups(p)
	steps = append(steps, ask.PaddedStream(p, 0), ask.Forced(p, 0), ask.Parallel(p, 0, true), formatStep(p, 0), ask.Echo(p, 0, true),
		ask.FirstPictures[0].Step(p), ask.FirstPictures[1].Step(p), lookups[0].Step, lookups[1].Step)
	if ask.HighEffort(p) != "" {
		steps = append(steps, ask.Thinking(p, 0))
	}
	return steps
}

// Upstream sets a gateway's replies beside its upstream's.
var Upstream = probes.Probe{
	ID: "upstream_diff", Version: 1, Group: probes.Contract, Weight: 2, Neutral: true,
	Title: "Replies match the reference endpoint's, field by field",
	About: "With `--reference-url`, sends the contract, stream and billing requests to both ends, and gives the first field that differs with a command that shows it. " +
		"It is for a seller whose reference is their own upstream. Text and lengths vary by chance, and are not compared. Two honest hosts can differ, so it has no weight.",
	Bound: func(p *probes.Plan) []probes.Allowance {
		if p.Reference != probes.Live {
			return nil
		}
		n := len(mirrored(p))
		return append(ask.Bound(ask.Pings, ask.Paddeds, ask.Systems, ask.Plains, ask.Timeds, ask.PaddedStreams, ask.Forceds, parallelStreams, formats, ask.Echoes, ask.Pictures, ask.LookupRequests, ask.Thinkings)(p),
			probes.Allowance{Series: "upstream", Usual: n, Most: n, Input: 600 + p.Depth.Pick(0, 1, 1)*ask.LookupWords(p)/5, Output: 400})
	},
	Examine: func(c *probes.Case) probes.Finding {
		if c.Reference != probes.Live {
			return c.Skip("The run has no live reference.")
		}
		steps := mirrored(c.Plan)
		n := len(steps)
		for _, step := range steps {
			if step.To, step.ID, step.Alone = probes.Reference, "upstream/"+step.ID, false; step.After != "" {
				step.After = "upstream/" + step.After
			}
			steps = append(steps, step)
		}
		x := c.AskAll(steps...)
		var f probes.Finding
		compared := 0
		for i, lane := range x[:n] {
			upstream := x[n+i]
			// Passing trouble at either end says nothing of the gateway's settings.
			if (!lane.Accepted() && !lane.Unsupported()) || (!upstream.Completed() && !upstream.Unsupported()) {
				continue
			}
			compared++
			fields := compare(c, lane, upstream)
			at := slices.IndexFunc(fields, func(f field) bool { return f.lane != f.upstream })
			if at < 0 {
				continue
			}
			d := fields[at]
			if sentence := c.Say("In %s, %s is %s from the lane and %s from the reference.", lane.Step, d.name, probes.Quote(d.lane), probes.Quote(d.upstream)); f.Status != "" {
				f = f.Adding(sentence)
			} else {
				f = c.Warn("%s", sentence).Comparing(probes.Excerpt(d.lane), probes.Excerpt(d.upstream))
				f.Remedy, f.Command, f.Exchanges = d.remedy, curl(lane.Last()), []string{lane.Step, upstream.Step}
			}
		}
		switch {
		case f.Status != "":
			return f
		case compared == 0:
			return c.Unclear("Could not test: no request was answered at both ends.")
		}
		return c.Pass("%d replies match the reference's in every field compared.", compared)
	},
}

// A field is one part of a reply at both ends, and the setting that usually makes them differ.
type field struct{ name, lane, upstream, remedy string }

func compare(c *probes.Case, lane, upstream *probes.Exchange) []field {
	var fields []field
	add := func(name, remedy string, read func(*probes.Exchange) any) {
		fields = append(fields, field{name, fmt.Sprint(read(lane)), fmt.Sprint(read(upstream)), remedy})
	}
	usage := func(x *probes.Exchange) meter.Usage { u, _ := x.Usage(); return u }
	parameters := c.Say("Look at the settings that drop, override or refuse parameters.")
	add("status", parameters, func(x *probes.Exchange) any { return x.Last().Status })
	if !upstream.Accepted() {
		return fields
	}
	add("refused_parameters", parameters, func(x *probes.Exchange) any { return x.Last().Adapted.Dropped })
	streaming := c.Say("Look at response buffering, and at how the stream is converted and closed.")
	add("stream", streaming, func(x *probes.Exchange) any { return x.Reply().Stream != nil })
	add("complete", streaming, func(x *probes.Exchange) any { return x.Completed() })
	if a, b := lane.Reply().Model, upstream.Reply().Model; !meter.SameModel(a, b) && !meter.SameModel(b, a) && a != c.Model {
		add("model", c.Say("Look at the model mapping and the fallback list."), func(x *probes.Exchange) any { return x.Reply().Model })
	}
	tools := c.Say("Look at whether `tools` and `tool_choice` are forwarded, and at how streamed calls are joined.")
	add("tool_calls", tools, func(x *probes.Exchange) any { return len(x.Reply().ToolCalls) > 0 })
	add("tool_calls.valid", tools, func(x *probes.Exchange) any { made, valid := ask.Calls(x); return made == valid })
	add("usage", c.Say("Forward `stream_options.include_usage`, and pass the usage block through."), func(x *probes.Exchange) any { _, ok := x.Usage(); return ok })
	counting := c.Say("A higher count means a token ratio, local counting or an added prompt. A lower one means that part of the request is dropped.")
	add("usage.input", counting, func(x *probes.Exchange) any { return usage(x).Prompt() })
	if a, b := lane.Reply(), upstream.Reply(); !reasons(lane) && !reasons(upstream) && (a.Text != "" && a.Text == b.Text || a.Stop == wire.StopLength && b.Stop == a.Stop) {
		add("usage.output", c.Say("Look for a completion ratio on token counts, and at how a stream's usage events are merged."), func(x *probes.Exchange) any { return usage(x).Output })
	}
	add("reasoning", parameters, func(x *probes.Exchange) any { return strings.Contains(x.Step, "effort/") && reasons(x) })
	add("text.holds_U+FFFD", c.Say("Decode the stream with a decoder that keeps its state between reads."), func(x *probes.Exchange) any { return ask.Mangled(x) })
	add("text.follows_schema", parameters, func(x *probes.Exchange) any { return follows(x) })
	add("text.passes_stop", parameters, func(x *probes.Exchange) any { return strings.Contains(x.Step, "padded/") && ask.PassedStop(x) != "" })
	add("text.passes_limit", parameters, func(x *probes.Exchange) any { return probes.Words(x.Reply().Text) > x.Last().Limit })
	return fields
}

// curl returns a command that repeats an attempt. Its credentials were masked
// when it was recorded, so the command takes the key from the environment.
func curl(a *probes.Attempt) string {
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	words := []string{"curl", "-sSN", "-X", quote(cmp.Or(a.Method, "POST")), "--url", quote(a.URL)}
	for _, name := range slices.Sorted(maps.Keys(a.RequestHeader)) {
		header := quote(name + ": " + a.RequestHeader.Get(name))
		switch name {
		case "Authorization":
			header = `"Authorization: Bearer $LLM_VERIFY_API_KEY"`
		case "Api-Key", "X-Api-Key", "X-Goog-Api-Key":
			header = `"` + name + `: $LLM_VERIFY_API_KEY"`
		}
		words = append(words, "-H", header)
	}
	return strings.Join(append(words, "--data-raw", quote(string(a.RequestBody))), " ")
}
