package scoring

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLeavingALaneOutIsAsIfItWasNeverIn(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for n := 2; n < 40; n++ {
		lanes := make([]Traits, n)
		for i := range lanes {
			if lanes[i] = (Traits{Speed: 60 + 20*r.NormFloat64()}); r.IntN(3) > 0 {
				lanes[i][Words] = float64(r.IntN(400))
			}
		}
		got, want := NewProfile(lanes).Without(lanes[0]), NewProfile(lanes[1:])
		for _, trait := range AllTraits() {
			if g, w := got[trait], want[trait]; g.Lanes != w.Lanes || math.Abs(g.Mean-w.Mean)+math.Abs(g.Deviation-w.Deviation) > 1e-4 {
				t.Errorf("%d lanes, %s: %+v, want %+v", n, trait, g, w)
			}
		}
	}
}

func TestPeersThatAgreeExactlyMakeNoOutlierOfASmallDifference(t *testing.T) {
	peers := NewProfile(slices.Repeat([]Traits{{Speed: 50, HardAccuracy: 1}}, 7))
	for lane, far := range map[*Traits]bool{{Speed: 55, HardAccuracy: 0.5}: false, {Speed: 150}: true, {HardAccuracy: 0}: true} {
		if positions := peers.Place(*lane); len(positions) == 0 || slices.ContainsFunc(positions, Position.Far) != far {
			t.Errorf("%v: %+v", *lane, positions)
		}
	}
}

// sampler returns the answers of a simulated model, which gives its favourite with some chance and otherwise one of twenty.
func sampler(r *rand.Rand, favourites []int, chance float64) Answers {
	answers := make(Answers, len(favourites))
	for i, favourite := range favourites {
		if r.Float64() > chance {
			favourite = r.IntN(20)
		}
		answers[i] = fmt.Sprint(favourite)
	}
	return answers
}

func TestGroupsSplitModelsAndNotSamples(t *testing.T) {
	const trials, items = 200, 60
	r := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{3, 4, 12} {
		split, found := 0, 0
		for range trials {
			// The other model shares three favourites in ten.
			own, other := make([]int, items), make([]int, items)
			for i := range own {
				if own[i], other[i] = r.IntN(20), r.IntN(20); i%10 < 3 {
					other[i] = own[i]
				}
			}
			lanes := make([]Answers, n)
			for i := range lanes {
				lanes[i] = sampler(r, own, 0.8)
			}
			if len(Groups(lanes)) > 1 {
				split++
			}
			lanes[0] = sampler(r, other, 0.8)
			if g := Groups(lanes); len(g) == 2 && slices.Equal(g[1], []int{0}) {
				found++
			}
		}
		if split > trials/50 || found < trials*9/10 {
			t.Errorf("%d lanes: one model was split %d times in %d, and the odd one found %d times", n, split, trials, found)
		}
	}
}

func TestOfTwoLanesNeitherIsOdd(t *testing.T) {
	lanes := []Answers{slices.Repeat(Answers{"a"}, 30), slices.Repeat(Answers{"b"}, 30), make(Answers, 30)}
	if got := fmt.Sprint(Groups(lanes)); got != "[[0 1]]" {
		t.Error(got)
	}
}
