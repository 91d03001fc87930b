package ask

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/wire"
)

// Every known rule bills an image of this size at 80 tokens or more.
const imageWidth, imageHeight, imageScale = 448, 168, 8

// ImageTokens is the least that an image which arrives adds to a count. A note that one was removed adds fewer.
const ImageTokens = 40

// A Picture is a request for six digits drawn in an image, in the user's message or in a tool's result.
type Picture struct {
	N        int
	InResult bool
	// A Grainy ground makes the file some twenty times larger, at the same size. A Blank request is the control, with no image.
	Grainy, Blank bool
}

// FirstPictures are the two that a run sends at first. Their files differ in size, which shows one billed as text.
var FirstPictures = []Picture{{Grainy: true}, {InResult: true}}

// Pictures is the allowance for all of a run's Pictures.
var Pictures = Beyond(func(p *probes.Plan) probes.Allowance {
	const toolsAndText = 900
	return probes.Allowance{Series: "image", Usual: 2, Most: 12, Input: PictureTokens(p) + toolsAndText, Output: FrameLimit}
})

// PictureTokens returns what the model sold counts for a Picture's image.
func PictureTokens(p *probes.Plan) int {
	return int(p.Facts.Framing.Image.Tokens(imageWidth, imageHeight, ""))
}

// SendPictures sends pictures.
func SendPictures(c *probes.Case, all ...Picture) []*probes.Exchange {
	var ids []string
	for _, pic := range all {
		ids = append(ids, pic.id())
	}
	return c.AskOnce(ids, func(i int) probes.Step { return all[i].Step(c.Plan) })
}

func (pic Picture) id() string {
	series := "image/message"
	if pic.InResult {
		series = "image/result"
	}
	if pic.Blank {
		return series + "/none"
	}
	return ID(series, pic.N)
}

// Digits returns what the image shows.
func (pic Picture) Digits(p *probes.Plan) string {
	return fmt.Sprint(100_000 + p.Rand(pic.id()).IntN(900_000))
}

// Draw returns the image.
func (pic Picture) Draw(p *probes.Plan) wire.Part {
	small := image.NewAlpha(image.Rect(0, 0, imageWidth/imageScale, imageHeight/imageScale))
	(&font.Drawer{Dst: small, Src: image.Opaque, Face: basicfont.Face7x13, Dot: fixed.P(7, 15)}).DrawString(pic.Digits(p))
	page := image.NewPaletted(image.Rect(0, 0, imageWidth, imageHeight), color.Palette{color.White, color.Gray{Y: 246}, color.Black})
	grain := p.Rand(pic.id() + "/grain")
	for i := range page.Pix {
		if small.AlphaAt(i%imageWidth/imageScale, i/imageWidth/imageScale).A > 0 {
			page.Pix[i] = 2
		} else if pic.Grainy {
			page.Pix[i] = uint8(grain.IntN(2))
		}
	}
	var file bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, page) // a buffer never fails
	return wire.Part{Image: &wire.Media{Type: "image/png", Data: file.Bytes()}}
}

// Step draws the picture.
func (pic Picture) Step(p *probes.Plan) probes.Step {
	step := Text(pic.id(), "The control: the same request with no image.", "Which six digits are in the picture? Reply with the digits only.", FrameLimit)
	var picture []wire.Part
	if !pic.Blank {
		step.Purpose, picture = "Asks for the digits drawn in an image.", []wire.Part{pic.Draw(p)}
	}
	r := step.Request
	step.Keep = []wire.Param{wire.ParamImages, wire.ParamTools}
	if !pic.InResult {
		r.Messages[0].Parts = append(picture, r.Messages[0].Parts...)
		return step
	}
	call := wire.ToolCall{ID: "call00001", Name: "take_photo", Arguments: "{}"}
	if p.Dialect == wire.Gemini {
		call.Signature = "skip_thought_signature_validator" // Google's value for a call that its model did not make
	}
	r.Tools = []wire.Tool{{Name: call.Name, Description: "Takes a photo of the meter.", Parameters: []byte(`{"type":"object","properties":{}}`)}}
	r.Messages = append(r.Messages,
		wire.Message{Role: wire.Assistant, Parts: []wire.Part{{ToolCall: &call}}},
		wire.Message{Role: wire.User, Parts: []wire.Part{{ToolResult: &wire.ToolResult{
			CallID: call.ID, Name: call.Name, Parts: append([]wire.Part{{Text: "Here is the photo."}}, picture...),
		}}}})
	return step
}
