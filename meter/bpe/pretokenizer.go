package bpe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// A stage divides a text that is not empty into pieces that are not empty.
type stage func(s string, yield func(piece string))

func (scan scanner) stage(s string, yield func(string)) {
	for s != "" {
		n := scan(s)
		yield(s[:n])
		s = s[n:]
	}
}

// preTokenizer is the "pre_tokenizer" of a tokenizer.json: the fields of all its types.
type preTokenizer struct {
	Type             string         `json:"type"`
	PreTokenizers    []preTokenizer `json:"pretokenizers"`
	AddPrefixSpace   bool           `json:"add_prefix_space"`
	UseRegex         *bool          `json:"use_regex"` // true if absent
	IndividualDigits bool           `json:"individual_digits"`
	Behavior         string         `json:"behavior"`
	Invert           bool           `json:"invert"`
	Pattern          struct {
		Regex  string `json:"Regex"`
		String string `json:"String"`
	} `json:"pattern"`
}

func (p *preTokenizer) flatten() (steps []preTokenizer) {
	if p == nil {
		return nil
	}
	if p.Type != "Sequence" {
		return []preTokenizer{*p}
	}
	for _, inner := range p.PreTokenizers {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

// A pipeline collects the stages of a pre-tokenizer.
type pipeline struct {
	stages      []stage
	last        scanner // the last stage, if that is a scanner
	words       bool    // some stage is a known word pattern
	opaque      bool    // some stage may look across a cut
	prefixSpace bool
}

func (t *Tokenizer) setPreTokenizer(root *preTokenizer) error {
	steps := root.flatten()
	if len(steps) > maxSteps {
		return fmt.Errorf("there are more than %d pre-tokenizers", maxSteps)
	}
	isByteLevel := func(p preTokenizer) bool { return p.Type == "ByteLevel" }
	byteLevel := slices.IndexFunc(steps, isByteLevel)
	if byteLevel < 0 {
		return errors.New("not a byte-level BPE: it has no ByteLevel pre-tokenizer, as SentencePiece models (Llama 2, Gemma) have none")
	}
	if slices.ContainsFunc(steps[byteLevel+1:], isByteLevel) {
		return errors.New("there is more than one ByteLevel pre-tokenizer")
	}

	var p pipeline
	for i, step := range steps {
		if err := p.addStep(step); err != nil {
			return err
		}
		if i > byteLevel {
			p.spellLast()
		}
	}
	t.stages, t.scan = p.stages, scanWhole
	if p.last != nil {
		t.stages, t.scan = p.stages[:len(p.stages)-1], p.last
	}
	if p.words && !p.opaque {
		t.cuts = &cutRule{prefixSpace: p.prefixSpace}
	}
	return nil
}

func (p *pipeline) addStep(step preTokenizer) error {
	switch step.Type {
	case "ByteLevel":
		if step.AddPrefixSpace {
			p.prefixSpace = true
			p.add(func(s string, yield func(string)) {
				if s[0] != ' ' {
					s = " " + s
				}
				yield(s)
			})
		}
		if step.UseRegex == nil || *step.UseRegex {
			p.addKnown(knownPatterns[patternGPT2])
		}
		return nil
	case "Digits":
		p.addKnown(knownPattern{scan: scanNumerals(step.IndividualDigits)})
		return nil
	case "Punctuation":
		if step.Behavior == "" {
			step.Behavior = "Isolated"
		}
		return p.addSplit("[\\p{P}$+<=>^`|~]", step.Behavior, false)
	case "Split":
		if step.Pattern.String != "" {
			step.Pattern.Regex = regexp2.Escape(step.Pattern.String)
		}
		return p.addSplit(step.Pattern.Regex, step.Behavior, step.Invert)
	}
	return fmt.Errorf("pre-tokenizer %q is not supported", step.Type)
}

func (p *pipeline) addSplit(pattern, behavior string, invert bool) error {
	// DeepSeek's file has the line ends themselves where others have escapes.
	known, ok := knownPatterns[strings.NewReplacer("\r", `\r`, "\n", `\n`).Replace(pattern)]
	if ok && (behavior == "Isolated" || behavior == "Removed" && invert && !known.gaps) {
		p.addKnown(known)
		return nil
	}
	split, err := regexpStage(pattern, behavior, invert)
	p.add(split)
	p.opaque = true
	return err
}

func (p *pipeline) add(s stage) {
	p.stages, p.last = append(p.stages, s), nil
}

func (p *pipeline) addKnown(known knownPattern) {
	p.add(known.scan.stage)
	p.last, p.words = known.scan, p.words || known.words
}

// spellLast makes the last stage see text in the byte alphabet, as every
// pre-tokenizer after ByteLevel does.
func (p *pipeline) spellLast() {
	inner := p.stages[len(p.stages)-1]
	p.stages, p.opaque = p.stages[:len(p.stages)-1], true
	p.add(func(s string, yield func(string)) {
		inner(toAlphabet(s), func(piece string) {
			piece, _ = fromAlphabet(piece)
			yield(piece)
		})
	})
}
