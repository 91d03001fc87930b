package claims

import (
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/probes"
)

// TensorseedTier sums up the other Tensorseed probes as a label for a listing.
var TensorseedTier = probes.Probe{
	ID: "tensorseed_tier", Step: "tensorseed", Version: 1, Group: probes.Identity, Neutral: true, Turbo: true,
	Title: "Tensorseed trust tier",
	About: "Gives the tier of section 7 of Tensorseed's integration guide that the evidence supports: " +
		"Listed, Claimed, Signed, Wallet bound or Spot checked. A tier holds for the date of its evidence only.",
	Bound: claimBound,
	Examine: func(c *probes.Case) probes.Finding {
		p := readClaim(c)
		if p.ClaimReport == nil {
			return p.absent
		}
		level, name, limit := trustTier(c, p)
		date := p.read.Started.UTC().Format(time.RFC3339)
		f := c.Pass("The trust tier is %s, on evidence of %s. %s", name, date, limit)
		if level == 0 {
			f.Status = probes.Skip // nothing was established
		}
		return f.Adding(c.Say("No tier proves that every answer came from the claimed weights.")).Measuring("tier", float64(level))
	},
}

// trustTier returns the tier's rank and name, and what it does not prove.
func trustTier(c *probes.Case, p publishedClaim) (level int, name, limit string) {
	if p.Checks.Outcome() != evidence.Passed || !p.sameModel {
		return 0, c.Say("Listed"), c.Say("The claim did not pass every check, so nothing rests on it.")
	}
	replies := verifyReplies(c, p)
	spot, challenged := probes.Note[spotCheck](c, challengesNote, nil)
	switch {
	case replies.Verified == 0 || len(replies.Refused) > 0:
		return 1, c.Say("Claimed"), c.Say("It does not prove who answers, or that those files are served.")
	case challenged && spot.cleared() && spot.Calibrated && spot.Claimed:
		return 4, c.Say("Spot checked"), c.Say("It does not prove that other requests, or later ones, get the same weights.")
	case p.WalletVerified():
		return 3, c.Say("Wallet bound"), c.Say("It does not prove which model answers, or that the wallet %s is your seller's.", p.Claim.SellerWallet)
	}
	return 2, c.Say("Signed"), c.Say("It does not prove which model answers, or who holds the key.")
}
