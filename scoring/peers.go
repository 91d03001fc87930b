package scoring

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/llmverify/llm-verify/probes"
)

// A Trait is a number about a lane that survives a relay and names no seller.
type Trait string

// The traits.
const (
	Words          Trait = "words"
	Speed          Trait = "tokens_per_second"
	EasyAccuracy   Trait = "accuracy_easy"
	MediumAccuracy Trait = "accuracy_medium"
	HardAccuracy   Trait = "accuracy_hard"
)

// AllTraits lists the traits in the order that reports show them.
func AllTraits() []Trait { return []Trait{EasyAccuracy, MediumAccuracy, HardAccuracy, Words, Speed} }

// Label names the trait for a reader.
func (t Trait) Label(p probes.Phrases) string {
	switch t {
	case Words:
		return p.Say("words written")
	case Speed:
		return p.Say("tokens a second")
	case EasyAccuracy:
		return p.Say("accuracy on easy questions")
	case MediumAccuracy:
		return p.Say("accuracy on medium questions")
	}
	return p.Say("accuracy on hard questions")
}

// IsAccuracy reports whether the trait is a share of questions right.
func (t Trait) IsAccuracy() bool { return t != Words && t != Speed }

// leastDeviation keeps peers that happen to agree from making any difference
// look vast. It is a judgement call: a run grades only a few questions a band.
func (t Trait) leastDeviation(mean float64) float64 {
	if t.IsAccuracy() {
		return 0.2
	}
	return max(0.1*mean, 1)
}

// Traits holds those of a lane's traits that were measured.
type Traits map[Trait]float64

// TraitsOf reads the traits from a run's findings.
func TraitsOf(findings []probes.Finding) Traits {
	sources := map[string]map[string]Trait{
		"verbosity":  {"words": Words},
		"tps":        {"tps_mean": Speed},
		"capability": {"accuracy_easy": EasyAccuracy, "accuracy_medium": MediumAccuracy, "accuracy_hard": HardAccuracy},
	}
	traits := Traits{}
	for _, f := range findings {
		for metric, trait := range sources[f.ID] {
			if value, ok := f.Metrics[metric]; ok {
				traits[trait] = value
			}
		}
	}
	return traits
}

const (
	// FewestPeers is how many lanes a profile needs before it says anything, the lane being placed included.
	FewestPeers = 8
	// FarDeviations is how many standard deviations from its peers make a lane an outlier.
	FarDeviations = 3
)

// A Profile sums up the lanes that sell one model.
type Profile map[Trait]Spread

// A Spread sums up one trait.
type Spread struct {
	Lanes     int     `json:"lanes"`
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"deviation"`
}

// NewProfile sums up some lanes.
func NewProfile(lanes []Traits) Profile {
	p := Profile{}
	for _, trait := range AllTraits() {
		var values []float64
		for _, lane := range lanes {
			if value, ok := lane[trait]; ok {
				values = append(values, value)
			}
		}
		if len(values) == 1 {
			p[trait] = Spread{Lanes: 1, Mean: values[0]}
		} else if len(values) > 1 {
			mean, deviation := stat.MeanStdDev(values, nil)
			p[trait] = Spread{len(values), mean, deviation}
		}
	}
	return p
}

// Without returns the profile less one of the lanes that it was made from. A
// lane must be left out of its own: in a group of ten, none can lie three deviations out.
func (p Profile) Without(lane Traits) Profile {
	rest := Profile{}
	for trait, s := range p {
		value, ok := lane[trait]
		if n := float64(s.Lanes); !ok {
			rest[trait] = s
		} else if s.Lanes > 1 {
			mean := (n*s.Mean - value) / (n - 1)
			squares := (n-1)*s.Deviation*s.Deviation - (value-s.Mean)*(value-mean)
			rest[trait] = Spread{s.Lanes - 1, mean, math.Sqrt(max(squares, 0) / max(n-2, 1))}
		}
	}
	return rest
}

// A Position is where one of a lane's traits lies among its peers'.
type Position struct {
	Trait Trait   `json:"trait"`
	Value float64 `json:"value"`
	// Peers has the deviation that was used, which has a floor.
	Peers      Spread  `json:"peers"`
	Deviations float64 `json:"deviations"`
}

// Far reports whether the position makes the lane an outlier. That earns a deeper run, and never a rejection.
func (p Position) Far() bool { return math.Abs(p.Deviations) > FarDeviations }

// Place sets a lane among others. It is empty if they are too few to speak.
func (p Profile) Place(lane Traits) []Position {
	var positions []Position
	for _, trait := range AllTraits() {
		s := p[trait]
		if value, ok := lane[trait]; ok && s.Lanes+1 >= FewestPeers {
			s.Mean, s.Deviation = round(s.Mean, 4), round(max(s.Deviation, trait.leastDeviation(s.Mean)), 4)
			positions = append(positions, Position{trait, value, s, round((value-s.Mean)/s.Deviation, 2)})
		}
	}
	return positions
}
