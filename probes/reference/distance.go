package reference

import (
	"math"
	"slices"
)

// uncertain is the most probability that a fork's best choice may have for the
// fork to count. Where a model is sure, any two copies agree.
const uncertain = 0.9

// distance returns how far apart two paths' log probabilities lie, in nats, up
// to their first differing token.
//
// Each gap is weighted by the reference's probability. Centring removes a
// renormalisation, and a fitted slope removes a temperature, since servers
// differ on both.
func distance(reference, lane []Fork) (nats float64, ok bool) {
	type point struct{ weight, logprob, gap float64 }
	var points []point
	var forks, covariance, variance float64
	for i := range min(len(reference), len(lane)) {
		ours, theirs := reference[i].Choices, lane[i].Choices
		if math.Exp(ours[0].Logprob) < uncertain && theirs[0].Logprob < 0 {
			var total, meanLogprob, meanGap float64
			start := len(points)
			for _, c := range ours {
				// A token that the lane does not list lies at or below its last.
				gap := min(0, theirs[len(theirs)-1].Logprob-c.Logprob)
				if j := slices.IndexFunc(theirs, func(t Choice) bool { return t.Token == c.Token }); j >= 0 {
					gap = theirs[j].Logprob - c.Logprob
				}
				w := math.Exp(c.Logprob)
				points = append(points, point{w, c.Logprob, gap})
				total, meanLogprob, meanGap = total+w, meanLogprob+w*c.Logprob, meanGap+w*gap
			}
			for j := range points[start:] {
				p := &points[start+j]
				*p = point{p.weight / total, p.logprob - meanLogprob/total, p.gap - meanGap/total}
				covariance, variance = covariance+p.weight*p.logprob*p.gap, variance+p.weight*p.logprob*p.logprob
			}
			forks++
		}
		if reference[i].Token != lane[i].Token {
			break
		}
	}
	if forks == 0 {
		return 0, false
	}
	slope := min(max(covariance/max(variance, 1e-9), -0.5), 1)
	for _, p := range points {
		nats += p.weight * math.Abs(p.gap-slope*p.logprob) / forks
	}
	return nats, true
}
