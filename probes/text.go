package probes

import (
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Phrases maps English sentences, as they are written in the code, to another
// language. A nil Phrases speaks English.
type Phrases map[string]string

// numbers groups thousands with commas, which Chinese does too.
var numbers = sync.OnceValue(func() *message.Printer { return message.NewPrinter(language.English) })

// Say translates a sentence and fills in its values as [fmt.Sprintf] does. With
// no values, the sentence is plain text.
func (p Phrases) Say(sentence string, values ...any) string {
	if translated, ok := p[sentence]; ok {
		sentence = translated
	}
	if len(values) == 0 {
		return sentence
	}
	return numbers().Sprintf(sentence, values...)
}

// excerptRunes keeps a quotation to about two lines of a terminal.
const excerptRunes = 160

// Excerpt makes a lane's text fit for a sentence: one line, short, and with
// nothing that a terminal would act on or that reorders what follows it.
func Excerpt(text string) string {
	var b strings.Builder
	n := 0
	for word := range strings.FieldsSeq(text) {
		if n > 0 {
			b.WriteByte(' ')
			n++
		}
		for _, r := range word {
			if n++; n > excerptRunes {
				return b.String() + "…"
			}
			if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
				r = unicode.ReplacementChar
			}
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Quote is Excerpt in quotation marks.
func Quote(text string) string { return "“" + Excerpt(text) + "”" }

// Words counts the runs of non-space in a text. A model takes at least one token for each.
func Words(text string) int {
	n := 0
	for range strings.FieldsSeq(text) {
		n++
	}
	return n
}
