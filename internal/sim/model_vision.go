package sim

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/draw"
	_ "image/gif"  // for the size of an image
	_ "image/jpeg" // likewise
	_ "image/png"
	"strings"
	"sync"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/llmverify/llm-verify/wire"
)

// mostPixels bounds an image that the model looks at.
const mostPixels = 16 << 20

var mentionsImage = pattern(`(?i)\b(?:what|which|read|digits|number|code)\b.*\b(?:image|picture|screenshot|photo)\b`, "image", "picture", "screenshot", "photo")

// readImages says what is written in the request's images.
func readImages(p *prompt) {
	if len(p.images) > 0 {
		p.paragraph(cmp.Or(strings.Join(p.imageTexts(), ", "), "I can make out no writing in the image."))
	} else if mentionsImage().MatchString(p.ask) {
		p.paragraph("I see no image.")
	}
}

func (p *prompt) imageTexts() []string {
	var texts []string
	for _, media := range p.images {
		if text := readImage(media); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// glyphs maps the shape of each character that the model reads to the character.
var glyphs = sync.OnceValue(func() map[string]rune {
	shapes := map[string]rune{}
	for _, r := range "ABCDEFGHIJKLMNOPRSTUVWXYZ-0123456789" {
		page := image.NewGray(image.Rect(0, 0, 7, 13))
		draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
		(&font.Drawer{Dst: page, Src: image.Black, Face: basicfont.Face7x13, Dot: fixed.P(0, 11)}).DrawString(string(r))
		shapes[shape(page, inked(page, page.Rect), 1)] = r
	}
	return shapes
})

// glyphHeight is the height of Face7x13's digits and capitals.
const glyphHeight = 9

// readImage reads one line of dark Face7x13 characters on a light ground, at any whole scale.
func readImage(media *wire.Media) string {
	size, _, err := image.DecodeConfig(bytes.NewReader(media.Data))
	if err != nil || size.Width*size.Height > mostPixels {
		return ""
	}
	picture, _, err := image.Decode(bytes.NewReader(media.Data))
	if err != nil {
		return ""
	}
	page := image.NewGray(picture.Bounds())
	draw.Draw(page, page.Rect, picture, page.Rect.Min, draw.Src)
	line := inked(page, page.Rect)
	scale := max(line.Dy()/glyphHeight, 1)
	var text []rune
	start := line.Min.X
	for x := start; x <= line.Max.X; x++ {
		if !inked(page, image.Rect(x, line.Min.Y, x+1, line.Max.Y)).Empty() {
			continue
		}
		if r, ok := glyphs()[shape(page, inked(page, image.Rect(start, line.Min.Y, x, line.Max.Y)), scale)]; ok {
			text = append(text, r)
		}
		start = x + 1
	}
	return string(text)
}

func dark(c color.Gray) bool { return c.Y < 128 }

// inked returns the smallest rectangle around the dark pixels in an area.
func inked(page *image.Gray, area image.Rectangle) image.Rectangle {
	var box image.Rectangle
	area = area.Intersect(page.Rect)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			if dark(page.GrayAt(x, y)) {
				box = box.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return box
}

// shape spells out the pixels in a box, taking one in every scale.
func shape(page *image.Gray, box image.Rectangle, scale int) string {
	var rows []byte
	for y := box.Min.Y; y < box.Max.Y; y += scale {
		for x := box.Min.X; x < box.Max.X; x += scale {
			pixel := byte('.')
			if dark(page.GrayAt(x, y)) {
				pixel = '#'
			}
			rows = append(rows, pixel)
		}
		rows = append(rows, '\n')
	}
	return string(rows)
}
