package reference

import (
	"slices"
	"strings"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Input counts cannot tell another family's model from a gateway that adds a
// prompt and counts for itself. The output limit can: the model's own server
// applies it, so how much of a copied text fits shows the vocabulary that wrote it.

const (
	// A text is longer than cutLimit in any vocabulary.
	cutLimit, cutRepeats = 96, 104
	// cutMargin allows for a first repeat with no space before it, and for a
	// model that does not always choose the usual tokens. It is a judgement call.
	cutMargin = 14
	// cutControl is one token in any vocabulary, and twice what an estimate by length takes for one.
	cutControl = " because"
	// cutRounds is how often the texts are sent to a lane whose upstreams seem to differ.
	cutRounds = 3
)

func cutRequests() probes.Allowance {
	return probes.Allowance{Series: "reference/cut", Most: cutRounds * (len(ask.Units) + 1), Input: 30 + 15*cutRepeats, Output: cutLimit}
}

// otherVocabulary reports whether the limit cuts two kinds of text where the
// reference's vocabulary would not. Honest servers can differ on one.
func (t *trial) otherVocabulary(slopes []int64) bool {
	// One excess on every reply is what a prompt looks like. A run that leaves the tokenizer out lets it stand.
	if t.Uncounted == 0 && slices.Min(t.Offsets) > 0 && slices.Min(t.Offsets) == slices.Max(t.Offsets) && !slices.Contains(t.Probes, "tokenizer_match") {
		return false
	}
	if t.live {
		slopes = ask.Slopes(t.Case, probes.Reference, "slopes/reference")
	}
	if len(slopes) != len(ask.Units) || t.borrowed(slopes) {
		return false
	}
	rounds, differing := 1, map[int]bool{}
	if t.unlike() < len(t.Offsets) {
		rounds = cutRounds
	}
	for round := 0; round < rounds && len(differing) < 2; round++ {
		// A limit that is raised, estimated or spent on hidden reasoning shows nothing.
		series := ask.ID("reference/cut", round)
		control := t.Ask(cutStep(series+"/control", cutControl))
		t.Controls++
		if n, ok := copies(control, cutControl); !ok || n < cutLimit-3 || n > cutLimit+1 {
			return false
		}
		for i, x := range t.AskAll(ask.Steps(0, len(slopes), func(i int) probes.Step { return cutStep(ask.ID(series, i), ask.Units[i]) })...) {
			t.Controls++
			if n, ok := copies(x, ask.Units[i]); ok && (n*slopes[i] > cutLimit+cutMargin || (n+1)*slopes[i] < cutLimit-cutMargin) {
				differing[i] = true
			}
		}
	}
	return len(differing) >= 2
}

// borrowed reports whether the trusted endpoint may itself have counted with a vocabulary that is not its model's.
func (t *trial) borrowed(slopes []int64) bool {
	for name, known := range ask.Vocabularies {
		if slices.Equal(slopes, known) {
			return name != t.Facts.Tokenizer
		}
	}
	return false
}

func cutStep(id, unit string) probes.Step {
	step := ask.Text(id, "A text to copy until the output limit cuts it, which shows the vocabulary that writes the reply.",
		"Copy this text exactly, and write nothing else:"+strings.Repeat(unit, cutRepeats), cutLimit)
	step.Keep = []wire.Param{wire.ParamMaxTokens}
	return step
}

// copies counts the whole repeats in a reply that holds nothing else, and that the limit cut.
func copies(x *probes.Exchange, unit string) (n int64, ok bool) {
	text, ok := x.Text()
	text = " " + strings.Trim(text, " \n\uFFFD")
	whole := len(text) / len(unit)
	return int64(whole), ok && whole > 0 && x.Truncated() && !reasoned(x) && strings.HasPrefix(strings.Repeat(unit, whole+1), text)
}
