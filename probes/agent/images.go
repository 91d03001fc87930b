package agent

import (
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

// Images checks that images reach the model.
var Images = probes.Probe{
	ID: "images", Version: 1, Group: probes.Contract, Weight: 2, Model: true, Basis: probes.Proof,
	Title: "Images arrive",
	About: "Draws random digits in an image, and sends it in a message and in a tool's result. The digits coming back show that it arrived. " +
		"A model may misread them, so a loss is shown only by an input count no higher than that of the same request with no image.",
	Remedy: "Forward image parts, also those inside tool results, or refuse them with 400. Look at the conversion between protocols.",
	Bound:  ask.Bound(ask.Pictures),
	Examine: ask.Unhurried(func(c *probes.Case) probes.Finding {
		ask.SendPictures(c, ask.FirstPictures...)
		found := examinePicture(c, ask.FirstPictures[0])
		if found.Status != probes.Pass {
			return found
		}
		if second := examinePicture(c, ask.FirstPictures[1]); second.Status != probes.Skip {
			return second
		}
		return found
	}),
}

func examinePicture(c *probes.Case, first ask.Picture) probes.Finding {
	const tries = 3
	place, inResult := c.Say("a message"), first.InResult
	if inResult {
		place = c.Say("a tool's result")
	}
	x := ask.SendPictures(c, first)[0]
	switch {
	case !x.Completed():
		return ask.Refused(c, x)
	case ask.Holds(x, first.Digits(c.Plan)):
		return c.Pass("The model read the digits of an image in %s.", place)
	}
	pictures := []ask.Picture{first, {N: 1, InResult: inResult}, {N: 2, InResult: inResult}, {InResult: inResult, Blank: true}}
	replies := ask.SendPictures(c, pictures...)
	missed, uncounted := 0, 0
	for i, x := range replies[:tries] {
		grew, counted := ask.Growth(replies[tries], x)
		_, answered := x.Text()
		switch {
		case ask.Holds(x, pictures[i].Digits(c.Plan)):
			return c.Pass("The model read the digits of an image in %s.", place)
		case counted && grew >= ask.ImageTokens:
			return c.Warn("An image in %s is counted as %d tokens, but the model did not read it.", place, grew)
		case counted && answered:
			uncounted++
		}
		if answered {
			missed++
		}
	}
	switch {
	case uncounted >= 2:
		summary := c.Say("Images in %s are dropped: %d of them were neither read nor counted.", place, uncounted)
		if inResult { // the model has just read one in a message
			return c.Prove(probes.Altered, "%s", summary)
		}
		// Most servers of text-only models do this, and nobody was sold images.
		f := ask.Lost(c, wire.ParamImages, summary)
		if !f.Accuses() {
			f.Status, f.Watch = probes.Warn, false
		}
		return f
	case missed == tries && (inResult || c.Facts.Takes(wire.ParamImages)):
		return c.Suspect(probes.Altered, "The model read none of %d images in %s, and no input count says whether they arrived.", missed, place)
	}
	return c.Unclear("Could not test: the model did not read the image, and no input count says whether it arrived.")
}
