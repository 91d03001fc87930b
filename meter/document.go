package meter

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/wire"
)

func (t *tally) document(m *wire.Media) {
	switch data := m.Data; {
	case len(data) == 0: // by reference, which the request has in Unseen
	case bytes.Contains(data[:min(len(data), 1024)], []byte("%PDF-")):
		t.pdf(data)
	case len(data) > 44 && string(data[8:16]) == "WAVEfmt ":
		// Gemini bills 32 tokens a second, and OpenAI about 10.
		seconds := float64(len(data)-44) / float64(max(1, binary.LittleEndian.Uint32(data[28:])))
		if t.Style == geminiStyle {
			t.guess(32*seconds, 20*seconds, 32*(seconds+1))
		} else {
			t.guess(10*seconds, 5*seconds, 32*(seconds+1))
		}
	case strings.HasPrefix(m.Type, "audio/"), strings.HasPrefix(m.Type, "video/"):
		t.miss("the length of audio or video")
	case utf8.Valid(data):
		t.text(string(data))
		t.guess(0, 0, 100) // its title and wrapping
	default:
		t.miss("a document that is neither text nor PDF")
	}
}

func (t *tally) pdf(data []byte) {
	pages, characters := measurePDF(data)
	if pages == 0 {
		t.miss("a PDF whose pages could not be read")
		return
	}
	page, text := float64(t.Page*pages), float64(characters)/4
	switch t.Style {
	case claudeStyle:
		t.guess(page+text, 0.9*page+text/3, 1.1*page+3*text)
	case geminiStyle: // the text is free, but a page may be cropped like an image
		t.guess(page, 0.45*page, 1300*float64(pages))
	default: // a page's picture is sent with its text, or not
		if t.Dialect == wire.Chat {
			page += chatPage * float64(pages)
		}
		t.guess(page+text, text/3, 1500*float64(pages)+3*text)
	}
}

// chatPage is what OpenAI Chat was seen to add to the text of a PDF's page.
const chatPage = 215

// maxInflated bounds what a PDF's streams may inflate to. Past it, the rest is not measured.
const maxInflated = 64 << 20

var pdfPatterns = sync.OnceValue(func() (p struct{ page, stream, shown, literal *regexp.Regexp }) {
	p.page = regexp.MustCompile(`/Type\s*/Page\b`)
	p.stream = regexp.MustCompile(`>>\s*stream\r?\n`)
	p.shown = regexp.MustCompile(`(?s)BT\s.*?\sET`)
	p.literal = regexp.MustCompile(`(?s)\((?:\\.|[^\\()])*\)?|<[[:xdigit:]]+>`)
	return p
})

// measurePDF counts a PDF's pages and the characters that it draws. It scans
// the streams instead of following references, so no file can make it loop.
func measurePDF(file []byte) (pages, characters int64) {
	patterns := pdfPatterns()
	measure := func(content []byte) {
		pages += int64(len(patterns.page.FindAllIndex(content, -1)))
		for _, block := range patterns.shown.FindAll(content, -1) {
			for _, s := range patterns.literal.FindAll(block, -1) {
				if s[0] == '<' {
					characters += int64(len(s)+1) / 4 // glyph numbers, mostly of two bytes
				} else {
					characters += int64(max(0, len(s)-2))
				}
			}
		}
	}
	budget := int64(maxInflated)
	for budget > 0 {
		at := patterns.stream.FindIndex(file)
		if at == nil {
			break
		}
		dictionary := file[:at[1]]
		measure(dictionary)
		var content []byte
		content, file, _ = bytes.Cut(file[at[1]:], []byte("endstream"))
		dictionary = dictionary[max(0, bytes.LastIndex(dictionary, []byte(" obj"))):]
		if bytes.Contains(dictionary, []byte("/Width")) || bytes.Contains(dictionary, []byte("/Length1")) {
			continue // a picture or a font
		}
		if inflater, err := zlib.NewReader(bytes.NewReader(content)); err == nil {
			content, _ = io.ReadAll(io.LimitReader(inflater, budget)) // a damaged stream gives what it can
			budget -= int64(len(content))
		}
		measure(content)
	}
	measure(file)
	return pages, characters
}
