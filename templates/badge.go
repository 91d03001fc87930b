package templates

import (
	"fmt"
	"html/template"

	"github.com/llmverify/llm-verify/probes"
)

// A Tone is a colour of the stylesheet, and the class that sets it.
type Tone string

// The tones. The first five have a shape too.
const (
	Good    Tone = "good"
	Caution Tone = "caution"
	Bad     Tone = "bad"
	Unsure  Tone = "unsure"
	Quiet   Tone = "quiet"
	Accent  Tone = "accent"
)

// A Badge is a status as a colour, a shape and a word.
type Badge struct {
	Tone Tone
	Word string
}

// Status returns the badge of a verdict's outcome or a finding's status. An
// unknown name never reads as a pass.
func Status(p probes.Phrases, name any) Badge {
	switch text(name) {
	case "pass":
		return Badge{Good, p.Say("Pass")}
	case "watch":
		return Badge{Caution, p.Say("Watch")}
	case "warn":
		return Badge{Caution, p.Say("Warning")}
	case "fail":
		return Badge{Bad, p.Say("Fail")}
	case "skip":
		return Badge{Quiet, p.Say("Not tested")}
	case "inconclusive":
		return Badge{Unsure, p.Say("Inconclusive")}
	}
	return Badge{Unsure, p.Say("Unclear")}
}

// HTML draws the badge. Its shapes are in base.html.
func (b Badge) HTML() template.HTML {
	return template.HTML(fmt.Sprintf(`<span class="badge %s"><svg aria-hidden="true"><use href="#shape-%[1]s"/></svg>%s</span>`, escape(b.Tone), escape(b.Word)))
}

// Origin translates where a number came from.
func Origin(p probes.Phrases, name string) string {
	switch name {
	case "reported":
		return p.Say("reported")
	case "counted", "exact":
		return p.Say("counted")
	case "measured":
		return p.Say("measured")
	}
	return p.Say("estimated")
}

func originTag(p probes.Phrases, name string) template.HTML {
	return template.HTML(`<span class="origin">` + escape(Origin(p, name)) + `</span>`)
}

func text(v any) string { return fmt.Sprint(v) }

func escape[T ~string](s T) string { return template.HTMLEscapeString(string(s)) }
