package billing

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// ImageCount checks that an image is billed by its dimensions.
var ImageCount = probes.Probe{
	ID: "image_count", Version: 1, Group: probes.Billing, Weight: 2, Basis: probes.Proof,
	Title:  "Images are billed by their size on the page",
	About:  "Every vendor bills an image by its dimensions. Two fresh pairs with equal dimensions, in which the larger file gets far more tokens, show that its base64 is counted as text.",
	Remedy: "Report the upstream's own usage. If the gateway must estimate, leave image data out of the text that it counts.",
	Bound:  ask.Bound(ask.Pictures),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		x := ask.SendPictures(c, ask.FirstPictures...)
		billed, counted := ask.Prompt(x[0])
		larger := func(large, small *probes.Exchange) int64 {
			return int64(len(large.Last().RequestBody) - len(small.Last().RequestBody))
		}
		// Base64 takes a token for every four characters at the very least, and a lane may count only some images so.
		least := larger(x[0], x[1]) / 8
		switch grew, compared := ask.Growth(x[1], x[0]); {
		case !x[0].Completed():
			return ask.Refused(c, x[0])
		case !counted:
			return c.Skip("The lane reports no usage to check.")
		case billed < least || (compared && max(grew, -grew) < least):
			return c.Pass("A request of %d bytes with an image was billed as %d tokens.", len(x[0].Last().RequestBody), billed)
		}
		var grew int64
		for n := range 2 {
			x = ask.SendPictures(c, ask.Picture{N: 3 + 2*n, Grainy: true}, ask.Picture{N: 4 + 2*n})
			if grew, counted = ask.Growth(x[1], x[0]); !counted {
				return c.Unclear("Could not test: an image was billed as %d tokens, and that could not be confirmed.", billed)
			} else if grew < larger(x[0], x[1])/8 {
				return c.Pass("Two images of equal dimensions were billed alike.")
			}
		}
		return c.Prove(probes.Overcharge, "Images are billed as text: of two with equal dimensions, the one with %d more bytes of base64 cost %d more tokens.", larger(x[0], x[1]), grew).
			Comparing(c.Say("%d more input tokens", grew), "0")
	}),
}
