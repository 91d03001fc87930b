package identity

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// A Summary says what was learnt about the model. Unknown families and tiers are nil.
type Summary struct {
	ClaimedModel  string      `json:"claimed_model"`
	ClaimedFamily *string     `json:"claimed_family"`
	ClaimedTier   *meter.Tier `json:"claimed_tier"`
	// ObservedFamily is the one that the model named, which is only a hint.
	ObservedFamily   *string `json:"observed_family"`
	FamilyConfidence float64 `json:"family_confidence"`
	// EstimatedTier is the usual profile nearest the measured accuracy. It
	// describes, and takes no part in the verdict.
	EstimatedTier  *meter.Tier            `json:"estimated_tier"`
	TierConfidence float64                `json:"tier_confidence"`
	TierSeverity   int                    `json:"tier_severity"`
	Status         Status                 `json:"status"`
	Evidence       []string               `json:"evidence"`
	TierScores     map[meter.Tier]float64 `json:"tier_scores"`

	Accuracy      map[generator.Band]float64 `json:"accuracy_by_difficulty"`
	TierQuestions int                        `json:"tier_questions"`
	TierMargin    float64                    `json:"tier_margin"`
	// Bands gives the counts behind Accuracy, from easy to hard.
	Bands []BandScore `json:"bands,omitempty"`
}

// A BandScore is the result in one band, with a 95% interval for the share right.
type BandScore struct {
	Band generator.Band `json:"band"`
	Score
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A Status sums up identity.
type Status string

// The statuses.
const (
	Match          Status = "match"           // a reference cleared the lane
	FamilyOnly     Status = "family_only"     // it cleared the floor and names the right family
	TierMismatch   Status = "tier_mismatch"   // it was found to be a substitute
	FamilyMismatch Status = "family_mismatch" // the same, and it names another family
	Ambiguous      Status = "ambiguous"       // it is suspected
	Insufficient   Status = "insufficient"
)

var (
	tiers = []meter.Tier{meter.Small, meter.Mid, meter.Large}
	// profiles are the Rust llm-verify's expected accuracies, by tier and band.
	profiles    = [][]float64{{0.85, 0.42, 0.12}, {0.95, 0.72, 0.36}, {0.98, 0.90, 0.68}}
	bandWeights = []float64{0.5, 1, 1.5}
)

// selfReportConfidence is what a model's word for its own family is worth.
const selfReportConfidence = 0.3

// Summarise sums up the identity probes, given all of a run's findings.
func Summarise(c *probes.Case, findings []probes.Finding) Summary {
	s := Summary{
		ClaimedModel: c.Claimed, ClaimedFamily: known(c.Facts.Family), ClaimedTier: known(c.Facts.Tier),
		Evidence: []string{}, TierScores: map[meter.Tier]float64{}, Accuracy: map[generator.Band]float64{},
	}
	_, answers := ask.Interview(c)
	if s.ObservedFamily = known(namedFamily(answers[ask.Name] + " " + answers[ask.Maker])); s.ObservedFamily != nil {
		s.FamilyConfidence = selfReportConfidence
	}
	all := append(askBands(c), ask.Packs(c, singles(c, 0, sentSingles(c))...)...)
	for _, band := range generator.Bands {
		if score := score(all, band); score.Asked > 0 {
			low, high := stats.Bits(score.Asked, score.Right).Interval()
			s.Bands = append(s.Bands, BandScore{band, score, round(low), round(high)})
			s.Accuracy[band] = round(float64(score.Right) / float64(score.Asked))
			s.TierQuestions += score.Asked
		}
	}
	s.fitTier(c.Facts.Tier)
	s.conclude(c.Facts.Family, findings)
	return s
}

func sentSingles(c *probes.Case) int {
	n := 0
	for _, x := range c.Exchanges() {
		if strings.HasPrefix(x.Step, "floor/") {
			n++
		}
	}
	return n
}

func (s *Summary) fitTier(claimed meter.Tier) {
	if len(s.Bands) == 0 {
		return
	}
	fits := make([]float64, len(tiers))
	for i, profile := range profiles {
		var squares, weights float64
		for j, band := range generator.Bands {
			if accuracy, ok := s.Accuracy[band]; ok {
				squares += bandWeights[j] * (accuracy - profile[j]) * (accuracy - profile[j])
				weights += bandWeights[j]
			}
		}
		fits[i] = round(1 - math.Sqrt(squares/weights))
		s.TierScores[tiers[i]] = fits[i]
	}
	best := floats.MaxIdx(fits)
	s.EstimatedTier, s.TierConfidence = &tiers[best], fits[best]
	s.TierSeverity = max(0, slices.Index(tiers, claimed)-best)
	slices.Sort(fits)
	s.TierMargin = round(fits[2] - fits[1])
}

func (s *Summary) conclude(family string, findings []probes.Finding) {
	has := func(match func(probes.Finding) bool) bool {
		found := false
		for _, f := range findings {
			if match(f) {
				s.Evidence, found = append(s.Evidence, f.Summary), true
			}
		}
		return found
	}
	named := s.ObservedFamily != nil && family != ""
	switch {
	case has(func(f probes.Finding) bool { return f.Fault == probes.Substitution && f.Accuses() }):
		s.Status = TierMismatch
		if named && *s.ObservedFamily != family {
			s.Status = FamilyMismatch
		}
	case has(func(f probes.Finding) bool { return f.Fault == probes.Substitution }):
		s.Status = Ambiguous
	case has(func(f probes.Finding) bool { return f.Footing == probes.OnReference }):
		s.Status = Match
	case has(func(f probes.Finding) bool { return f.Footing != "" }) && named && *s.ObservedFamily == family:
		s.Status = FamilyOnly
	default:
		s.Status = Insufficient
	}
}

func known[T ~string](name T) *T {
	if name == "" {
		return nil
	}
	return &name
}

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }
