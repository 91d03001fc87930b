package ask

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// The tools that requests offer. Together they take over ToolTokens in any rendering.
var (
	labelTool = wire.Tool{
		Name:        "print_label",
		Description: "Prints adhesive labels for the stock room on the shared printer. Each call prints one text, exactly as it is given, as many times as asked.",
		Parameters: []byte(`{"type":"object","properties":{"text":{"type":"string","description":"The words to put on the label, unchanged"},` +
			`"copies":{"type":"integer","description":"How many labels to print"}},"required":["text","copies"]}`),
	}
	ticketTool = wire.Tool{
		Name:        "open_ticket",
		Description: "Opens a ticket in the office help desk, so that a colleague follows the matter up later. Use it only when somebody asks for a follow-up.",
		Parameters: []byte(`{"type":"object","properties":{"subject":{"type":"string","description":"A short line that says what the matter is"},` +
			`"urgent":{"type":"boolean","description":"Whether it must be done today"}},"required":["subject","urgent"]}`),
	}
)

// ToolTokens is the least that the tools add to a prompt: their descriptions have more words than this.
const ToolTokens = 60

// ToolLimit leaves room for three calls.
const ToolLimit = 400

// ForcedTries is how often Forced may be sent.
const ForcedTries = 3

// Forceds is the allowance for Forced.
var Forceds = ToolRequests("tools/forced", 1, ForcedTries)

// Forced returns the run's short question with a call forced that nobody would make unasked.
func Forced(p *probes.Plan, n int) probes.Step {
	return Forcing(ID("tools/forced", n), Framed(p, "", "", strings.Repeat(" now", n)))
}

// Forcing returns a step that sends a plain one's prompt with that call forced.
func Forcing(id string, plain probes.Step) probes.Step {
	step := Text(id, "The short question with tools, one of which must be called.", plain.Request.Messages[0].Parts[0].Text, ToolLimit)
	r := step.Request
	r.Tools, r.ToolChoice = []wire.Tool{labelTool, ticketTool}, wire.ToolChoice{Mode: wire.ToolsRequired, Name: ticketTool.Name}
	step.Keep = []wire.Param{wire.ParamTools}
	return step
}

// WideText returns a line of characters that take three and four bytes each.
func WideText(p *probes.Plan, name string, n int) string {
	r := p.Rand(ID(name, n))
	return OneOf(r, "易碎物品请轻拿轻放", "样品仅供内部测试使用", "请在周五之前送到三楼", "冷藏保存避免阳光直射", "备用零件放在左边货架") + OneOf(r, "📦🚚", "🧊🌡", "🔧🧰", "🍵🌿")
}

// Parallel returns a request for three calls at once.
func Parallel(p *probes.Plan, n int, streamed bool) probes.Step {
	id := ID("tools/parallel", n)
	r := p.Rand(id)
	prompt := fmt.Sprintf(`Use print_label for each of these, all in this turn: "%s" in %d copies, "Shelf %s" in %d copies and "%s" in %d copies.`,
		WideText(p, id, 0), 2+r.IntN(8), Code(r), 2+r.IntN(8), OneOf(r, "Returns", "This side up", "Spare keys"), 2+r.IntN(8))
	step := Text(id, "A task that takes three tool calls.", prompt, ToolLimit)
	step.Request.Tools, step.Keep = []wire.Tool{labelTool, ticketTool}, []wire.Param{wire.ParamTools}
	if streamed {
		step = Streamed(step)
		step.ID += "/streamed"
	}
	return step
}

// ToolRequests is the allowance for so many of Forced or Parallel. A fast run sends none.
func ToolRequests(series string, usual, most int) func(*probes.Plan) probes.Allowance {
	return Beyond(Fixed(series, usual, most, 900, ToolLimit))
}

// ValidCall reports whether a call names an offered tool and has each of its fields, with the right type and no broken character.
func ValidCall(call wire.ToolCall) bool {
	if !gjson.Valid(call.Arguments) || strings.ContainsRune(call.Arguments, utf8.RuneError) {
		return false
	}
	switch arguments := gjson.Parse(call.Arguments); call.Name {
	case labelTool.Name:
		return arguments.Get("text").Type == gjson.String && arguments.Get("copies").Type == gjson.Number
	case ticketTool.Name:
		return arguments.Get("subject").Type == gjson.String && arguments.Get("urgent").IsBool()
	}
	return false
}

// Calls returns how many calls some replies made, and how many were valid. A reply that its limit cut counts for nothing.
func Calls(replies ...*probes.Exchange) (made, valid int) {
	for _, x := range replies {
		if !x.Completed() || x.Truncated() {
			continue
		}
		for _, call := range x.Reply().ToolCalls {
			if made++; ValidCall(call) {
				valid++
			}
		}
	}
	return made, valid
}
