package scoring

import (
	"math"

	"github.com/llmverify/llm-verify/probes"
)

// groupWeights are the Rust llm-verify's, so that scores stay comparable.
var groupWeights = map[probes.Group]float64{
	probes.Contract: 0.26, probes.Billing: 0.22, probes.Identity: 0.18, probes.Stream: 0.12,
	probes.Consistency: 0.12, probes.Perf: 0.06, probes.Channel: 0.04,
}

var earned = map[probes.Status]float64{probes.Pass: 1, probes.Warn: 0.5}

// score returns the weighted mean of the groups that have a scored finding. A
// group with an accusation scores nothing, and halves the total, so that a
// failed lane never shows a good score.
func score(findings []probes.Finding) (total float64, groups map[probes.Group]float64) {
	groups = map[probes.Group]float64{}
	var weights float64
	penalty := 1.0
	for _, group := range probes.Groups() {
		var got, most float64
		accused := false
		for _, f := range findings {
			if f.Group != group {
				continue
			}
			accused = accused || f.Accuses()
			if f.Status.Tested() && !f.Neutral {
				got += earned[f.Status] * float64(f.Weight)
				most += float64(f.Weight)
			}
		}
		if accused {
			got, most, penalty = 0, 1, 0.5
		}
		if most > 0 {
			groups[group] = round(100*got/most, 1)
			total += groupWeights[group] * 100 * got / most
			weights += groupWeights[group]
		}
	}
	if weights == 0 {
		return 0, groups
	}
	return round(penalty*total/weights, 1), groups
}

// coverageGap is the share of applicable findings that are errors.
func coverageGap(findings []probes.Finding) float64 {
	var failed, applicable float64
	for _, f := range findings {
		if f.Status != probes.Skip {
			applicable++
		}
		if f.Status == probes.Error {
			failed++
		}
	}
	return round(failed/max(applicable, 1), 3)
}

func round(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(x*scale) / scale
}
