package meter

import (
	"bytes"
	"cmp"
	"image"
	_ "image/gif" // for its header, like the next three
	_ "image/jpeg"
	_ "image/png"
	"math"
	"sort"

	_ "golang.org/x/image/webp" // for its header

	"github.com/llmverify/llm-verify/wire"
)

// An ImageRule says what a model charges for an image.
type ImageRule struct {
	// Kind is one of:
	//   - tiles: Base, and Each for every 512-pixel tile after scaling (GPT-4o).
	//   - patches: Base, and Each hundredths for every 32-pixel patch, up to Most patches.
	//   - claude: Base, and one for every 28-pixel patch, up to Most and an edge of Edge pixels.
	//   - crops: Each for the whole image, and again for every crop of a large one (Gemini 2).
	//   - flat: about Each, whatever the size (Gemini 3).
	Kind string `json:"kind,omitempty"`
	Base int64  `json:"base,omitempty"`
	Each int64  `json:"each,omitempty"`
	Most int64  `json:"most,omitempty"`
	Edge int64  `json:"edge,omitempty"`
}

// Tokens returns the charge for an image of that size, at OpenAI's detail or
// Gemini's media resolution, which may be empty.
func (r ImageRule) Tokens(width, height int, detail string) int64 {
	w, h := float64(max(1, width)), float64(max(1, height))
	switch r.Kind {
	case "patches":
		return r.Base + ceil(float64(r.patches(w, h, detail)*r.Each)/100)
	case "claude":
		long, short := max(w, h), min(w, h)
		patches := func(edge float64) int64 { return cells(edge, max(1, math.Round(edge*short/long)), 28) }
		edge := sort.Search(int(min(long, float64(r.Edge))), func(i int) bool { return patches(float64(i+1)) > r.Most })
		return r.Base + patches(float64(edge))
	case "crops":
		if w <= 384 && h <= 384 {
			return r.Each
		}
		return r.Each * (1 + cells(w, h, min(768, max(256, math.Floor(min(w, h)/1.5)))))
	case "flat":
		return r.Each * cmp.Or(map[string]int64{"low": 1, "medium": 2, "ultra_high": 8}[detail], 4) / 4
	case "":
		r = ImageRule{Base: 85, Each: 170}
	}
	if detail == "low" {
		return r.Base
	}
	scale := min(1, 2048/max(w, h), 768/min(w, h))
	return r.Base + r.Each*cells(max(1, math.Round(w*scale)), max(1, math.Round(h*scale)), 512)
}

func (r ImageRule) patches(w, h float64, detail string) int64 {
	most := r.Most
	switch detail {
	case "low":
		if r.Most > 1536 { // older models ignore the detail
			most = 256
		}
	case "high":
		most = min(most, 2500)
	case "original":
		if r.Most > 1536 {
			most = max(most, 10_000)
		}
	}
	if cells(w, h, 32) <= most {
		return cells(w, h, 32)
	}
	// Shrink to the budget, and then until one side is a whole number of patches.
	scale := math.Sqrt(32 * 32 * float64(most) / (w * h))
	across, down := w*scale/32, h*scale/32
	scale *= min(max(1, math.Floor(across))/across, max(1, math.Floor(down))/down)
	return min(most, cells(math.Round(w*scale), math.Round(h*scale), 32))
}

func cells(w, h, side float64) int64 { return ceil(w/side) * ceil(h/side) }
func ceil(x float64) int64           { return int64(math.Ceil(x)) }

func (t *tally) image(m *wire.Media) {
	rule, detail := t.Image, cmp.Or(m.Detail, t.resolution)
	size, _, err := image.DecodeConfig(bytes.NewReader(m.Data))
	if err != nil {
		if m.URL == "" {
			t.miss("an image whose size could not be read")
		}
		t.guess(float64(rule.Tokens(1024, 1024, detail)), 0, float64(rule.Tokens(2048, 2048, detail)))
		return
	}
	n := float64(rule.Tokens(size.Width, size.Height, detail))
	switch each := float64(rule.Each); {
	case rule.Kind == "":
		t.guess(n, 0, 4*n+1000)
	case rule.Kind == "crops" && t.Model.Reasons && !t.Vertex: // from 2.5 on, the Gemini API does not crop
		t.guess(each, each, n)
	case rule.Kind == "crops":
		t.guess(n, each, n+each)
	default:
		t.guess(n, 0.96*n-2, 1.04*n+2)
	}
}
