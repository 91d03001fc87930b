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
		large, small := ask.FirstPictures(c.Plan)
		x := c.AskAll(large.Step, small.Step)
		billed, counted := ask.Prompt(x[0])
		// Base64 takes a token for every four characters at the very least, and so one for every three bytes.
		enough := func(tokens int64, large, small ask.Picture) bool { return tokens > int64(large.Bytes-small.Bytes)/6 }
		switch grew, compared := ask.Growth(x[1], x[0]); {
		case !x[0].Completed():
			return ask.Refused(c, x[0])
		case !counted:
			return c.Skip("The lane reports no usage to check.")
		case !enough(billed, large, small) || (compared && !enough(grew, large, small) && !enough(-grew, large, small)):
			return c.Pass("A request with an image file of %d bytes was billed as %d tokens.", large.Bytes, billed)
		}
		var grew int64
		for n := range 2 {
			large, small = ask.NewPicture(c.Plan, 3+2*n, false, true), ask.NewPicture(c.Plan, 4+2*n, false, false)
			x = c.AskAll(small.Step, large.Step)
			if grew, counted = ask.Growth(x[0], x[1]); !counted {
				return c.Unclear("Could not test: an image was billed as %d tokens, and that could not be confirmed.", billed)
			} else if !enough(grew, large, small) {
				return c.Pass("Two images of equal dimensions were billed alike.")
			}
		}
		return c.Prove(probes.Overcharge, "Images are billed as text: of two with equal dimensions, the file that is %d bytes larger cost %d more tokens.", large.Bytes-small.Bytes, grew).
			Comparing(c.Say("%d more input tokens", grew), "0")
	}),
}
