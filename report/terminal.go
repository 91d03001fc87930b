package report

import (
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/llmverify/llm-verify/templates"
)

// A terminal lays out a summary. It wraps lines only on a real terminal, so
// that in a log each sentence stays on one line for grep.
type terminal struct {
	strings.Builder
	w      io.Writer
	colour bool
	width  int
}

// widest keeps sentences readable in a wide window.
const widest = 110

func newTerminal(w io.Writer, colour bool) *terminal {
	t := &terminal{w: w, colour: colour}
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			t.width = min(width, widest)
		}
	}
	return t
}

// The parameters of the escapes that set a style.
const bold, faint = "1", "2"

var (
	colours = map[templates.Tone]string{templates.Good: "32", templates.Caution: "33", templates.Bad: "31", templates.Unsure: "35", templates.Quiet: faint}
	shapes  = map[templates.Tone]string{templates.Good: "✓", templates.Caution: "!", templates.Bad: "✗", templates.Unsure: "?", templates.Quiet: "-"}
)

// A cell is text in a style, padded to a width.
type cell struct {
	text, style string
	width       int
}

func badgeCell(b templates.Badge, width int) cell {
	return cell{shapes[b.Tone] + " " + b.Word, colours[b.Tone], width}
}

func verdictCell(b templates.Badge) cell {
	return cell{shapes[b.Tone] + " " + strings.ToUpper(b.Word), bold + ";" + colours[b.Tone], 0}
}

// row writes cells two spaces apart, and wraps the last. Every cell is made harmless here.
func (t *terminal) row(cells ...cell) {
	column := 0
	for _, c := range cells[:len(cells)-1] {
		text := runewidth.FillRight(oneLine(c.text), c.width)
		t.WriteString(t.paint(text, c.style) + "  ")
		column += runewidth.StringWidth(text) + 2
	}
	last := cells[len(cells)-1]
	for i, text := range wrap(oneLine(last.text), t.width-column) {
		if i > 0 {
			t.WriteString(strings.Repeat(" ", column))
		}
		t.WriteString(t.paint(text, last.style) + "\n")
	}
}

func (t *terminal) heading(text string) {
	t.WriteString("\n")
	t.row(cell{text: text, style: bold})
}

func (t *terminal) list(heading string, items []string) {
	if len(items) > 0 {
		t.heading(heading)
	}
	for _, item := range items {
		t.row(cell{text: "-"}, cell{text: item})
	}
}

func (t *terminal) paint(text, style string) string {
	if !t.colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (t *terminal) flush() error {
	// CI runners take ##[ and ##vso[ in a log for commands.
	_, err := io.WriteString(t.w, strings.ReplaceAll(t.String(), "##", `#\x23`))
	return err
}

// wrap breaks text where a line may end, and inside a word only if it fills half a line.
func wrap(text string, width int) (lines []string) {
	const narrowest = 24
	for width >= narrowest && runewidth.StringWidth(text) > width {
		end := len(runewidth.Truncate(text, width, ""))
		for i := end; i > end/2; i-- {
			if mayBreak(text[:i], text[i:]) {
				end = i
				break
			}
		}
		lines, text = append(lines, strings.TrimSuffix(text[:end], " ")), strings.TrimPrefix(text[end:], " ")
	}
	return append(lines, text)
}

// mayBreak allows a break at a space or beside a Chinese character, but keeps punctuation with its words.
func mayBreak(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	opens := func(r rune) bool { return unicode.In(r, unicode.Ps, unicode.Pi) }
	if opens(last) || unicode.IsPunct(next) && !opens(next) {
		return next == ' '
	}
	return next == ' ' || unicode.Is(unicode.Han, last) || unicode.Is(unicode.Han, next)
}

// widthOf returns the width of the widest text.
func widthOf[T any](items []T, text func(T) string) (width int) {
	for _, item := range items {
		width = max(width, runewidth.StringWidth(oneLine(text(item))))
	}
	return width
}
