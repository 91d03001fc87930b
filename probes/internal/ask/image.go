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

// A Picture is a request for the digits drawn in an image.
type Picture struct {
	probes.Step
	Digits string
	// Bytes is the size of the file.
	Bytes int
}

// NewPicture draws six digits, in the user's message or in a tool's result. A
// grainy ground makes the file some twenty times larger, at the same size.
func NewPicture(p *probes.Plan, n int, inResult, grainy bool) Picture {
	id := fmt.Sprintf("image/%s/%d", map[bool]string{false: "message", true: "result"}[inResult], n)
	r := p.Rand(id)
	digits := fmt.Sprint(100_000 + r.IntN(900_000))
	small := image.NewAlpha(image.Rect(0, 0, imageWidth/imageScale, imageHeight/imageScale))
	(&font.Drawer{Dst: small, Src: image.Opaque, Face: basicfont.Face7x13, Dot: fixed.P(7, 15)}).DrawString(digits)
	page := image.NewPaletted(image.Rect(0, 0, imageWidth, imageHeight), color.Palette{color.White, color.Gray{Y: 246}, color.Black})
	for i := range page.Pix {
		if small.AlphaAt(i%imageWidth/imageScale, i/imageWidth/imageScale).A > 0 {
			page.Pix[i] = 2
		} else if grainy {
			page.Pix[i] = uint8(r.IntN(2))
		}
	}
	var file bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, page) // a buffer never fails
	step := pictureStep(p, id, inResult, wire.Part{Image: &wire.Media{Type: "image/png", Data: file.Bytes()}})
	return Picture{step, digits, file.Len()}
}

// Pictureless returns a Picture's request with no image in it.
func Pictureless(p *probes.Plan, inResult bool) probes.Step {
	step := pictureStep(p, map[bool]string{false: "image/message/none", true: "image/result/none"}[inResult], inResult)
	step.Purpose = "The control: the same request with no image."
	return step
}

func pictureStep(p *probes.Plan, id string, inResult bool, picture ...wire.Part) probes.Step {
	step := Text(id, "Asks for the digits drawn in an image.", "Which six digits are in the picture? Reply with the digits only.", FrameLimit)
	r := step.Request
	step.Keep = []wire.Param{wire.ParamImages, wire.ParamTools}
	if !inResult {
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

// FirstPictures returns the two that a run sends at first. Their files differ in size, which shows one billed as text.
func FirstPictures(p *probes.Plan) (inMessage, inResult Picture) {
	return NewPicture(p, 0, false, true), NewPicture(p, 0, true, false)
}

// Pictures is the allowance for all of a run's Pictures and their controls.
var Pictures = Beyond(Fixed("image", 2, 12, 1200, FrameLimit))
