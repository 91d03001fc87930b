package reference

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/stats"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// Skill is the trusted model's accuracy on generated questions.
type Skill struct {
	Cells []Cell `json:"cells"`
	// Miss and Lesser are how often the model, and a lesser one, get a question of the chosen cells wrong.
	Miss   float64 `json:"miss,omitempty"`
	Lesser float64 `json:"lesser,omitempty"`
	// Calibration holds the scores of further packs from the chosen cells, and Held their accuracy.
	Calibration stats.Tally `json:"calibration,omitzero"`
	Held        Accuracy    `json:"held,omitzero"`
}

// A Cell is the result on one family in one band.
type Cell struct {
	Family  string         `json:"family"`
	Version int            `json:"version"`
	Band    generator.Band `json:"band"`
	Accuracy
	// Chosen marks the cells where the model and a lesser one part. A run asks these.
	Chosen bool `json:"chosen,omitempty"`
}

// Accuracy counts graded questions.
type Accuracy struct {
	Asked int `json:"asked"`
	Right int `json:"right"`
	Wrong int `json:"wrong"`
}

func (a Accuracy) plus(o Accuracy) Accuracy {
	return Accuracy{a.Asked + o.Asked, a.Right + o.Right, a.Wrong + o.Wrong}
}

func accuracy(packs ...ask.Pack) (a Accuracy) {
	for _, p := range packs {
		if _, ok := p.X.Text(); ok {
			a = a.plus(Accuracy{len(p.Grades), p.Count(generator.Right), p.Count(generator.Wrong)})
		}
	}
	return a
}

// miss estimates the share wrong, drawn toward a prior that counts for so many questions.
func (a Accuracy) miss(prior, weight float64) float64 {
	return (float64(a.Wrong) + prior*weight) / (float64(a.Asked) + weight)
}

const (
	questionsInPack = 6
	// lesserOdds is how much a tier lower multiplies the odds of a miss: from
	// 10% to 28% on medium questions, and from 32% to 64% on hard ones.
	lesserOdds     = 3.7
	skillTolerance = 0.01
	chosenCells    = 8
)

func (s *Skill) valid() bool {
	if s == nil {
		return true
	}
	return !slices.ContainsFunc(s.Cells, func(c Cell) bool { return !slices.Contains(generator.Bands, c.Band) }) &&
		(validTally(s.Calibration) && (!s.testable() || (s.Miss > 0 && s.Miss < s.Lesser && s.Lesser < 1)))
}

func (s *Skill) testable() bool {
	return s != nil && slices.ContainsFunc(s.Cells, func(c Cell) bool { return c.Chosen })
}

func (s *Skill) band(band generator.Band) (a Accuracy) {
	for _, c := range s.Cells {
		if c.Band == band {
			a = a.plus(c.Accuracy)
		}
	}
	return a
}

func (s *Skill) add(packs ...ask.Pack) {
	for _, p := range packs {
		for i, q := range p.Questions {
			at := slices.IndexFunc(s.Cells, func(c Cell) bool { return c.Family == q.Family && c.Band == q.Band })
			if at < 0 {
				at, s.Cells = len(s.Cells), append(s.Cells, Cell{Family: q.Family, Version: q.Version, Band: q.Band})
			}
			s.Cells[at].Accuracy = s.Cells[at].plus(accuracy(ask.Pack{X: p.X, Grades: p.Grades[i : i+1]}))
		}
	}
}

// choose marks the cells that tell the model from a lesser one fastest. A
// cell's few questions are drawn toward its band's.
func (s *Skill) choose(substitute *Skill) {
	rates := func(c Cell) (miss, lesser float64) {
		miss = c.miss(s.band(c.Band).miss(0.1, 2), 12)
		lesser = miss * lesserOdds / (1 - miss + miss*lesserOdds)
		if i := slices.IndexFunc(substitute.Cells, func(o Cell) bool { return o.Family == c.Family && o.Band == c.Band }); i >= 0 {
			lesser = max(miss+0.01, substitute.Cells[i].miss(substitute.band(c.Band).miss(lesser, 6), 12))
		}
		return miss, min(lesser, 0.999)
	}
	value := func(c Cell) float64 {
		miss, lesser := rates(c)
		// A question that the model often leaves unanswered can clear nobody.
		return stat.KullbackLeibler([]float64{lesser, 1 - lesser}, []float64{miss, 1 - miss}) * math.Pow(float64(c.Right+c.Wrong)/float64(max(c.Asked, 1)), 4)
	}
	slices.SortStableFunc(s.Cells, func(a, b Cell) int { return cmp.Compare(value(b), value(a)) })
	n := min(chosenCells, len(s.Cells))
	for i := range n {
		miss, lesser := rates(s.Cells[i])
		s.Cells[i].Chosen, s.Miss, s.Lesser = true, s.Miss+miss/float64(n), s.Lesser+lesser/float64(n)
	}
}

// pack draws fresh questions from the chosen cells, which must all have their families.
func (s *Skill) pack(c *probes.Case, id string) ask.Pack {
	return ask.NewPack(c, id, func() (questions []generator.Question) {
		cells := slices.DeleteFunc(slices.Clone(s.Cells), func(c Cell) bool { return !c.Chosen })
		order := c.Rand(id).Perm(len(cells))
		for n := range questionsInPack {
			cell := cells[order[n%len(cells)]]
			questions = append(questions, c.Families[cell.family(c.Families)].Question(c.Seed, ask.ID(id, n), cell.Band))
		}
		return questions
	})
}

// family returns the index of the cell's family at the version it was measured with, or -1.
func (c *Cell) family(all []generator.Family) int {
	return slices.IndexFunc(all, func(f generator.Family) bool { return f.Name == c.Family && f.Version == c.Version })
}

// score weighs a pack's misses by how much likelier a lesser model is to have
// so many. It bets on misses only, so a better model never scores.
func (s *Skill) score(misses int) stats.Score {
	each := math.Log(s.Lesser * (1 - s.Miss) / (s.Miss * (1 - s.Lesser)))
	return stats.Nearest(each * (float64(misses) - math.Ceil(questionsInPack*s.Lesser+0.5)))
}

// gap is how much higher a lesser model's mean score is than this one's.
func (s *Skill) gap() float64 {
	var lesser, own float64
	for misses := range questionsInPack + 1 {
		var one stats.Tally
		one.Add(s.score(misses))
		lesser += one.Mean() * distuv.Binomial{N: questionsInPack, P: s.Lesser}.Prob(float64(misses))
		own += one.Mean() * distuv.Binomial{N: questionsInPack, P: s.Miss}.Prob(float64(misses))
	}
	return lesser - own
}

func (s *Skill) calibrate(p ask.Pack) {
	if a := accuracy(p); a.Asked > 0 {
		s.Calibration.Add(s.score(a.Wrong))
		s.Held = s.Held.plus(a)
	}
}

// packs sends generated questions to a target.
func (e *enrolment) packs(to probes.Target, n int, pack func(n int) ask.Pack) []ask.Pack {
	if e.outage != nil {
		return nil // questions drawn now would be noted, and kept when the enrolment carries on
	}
	all := make([]ask.Pack, n)
	steps := ask.Steps(0, n, func(n int) probes.Step {
		all[n] = pack(n)
		return all[n].Step
	})
	for i, x := range e.ask(to, steps...) {
		all[i] = all[i].Graded(x)
	}
	return all
}

// surveySkill asks easy questions, as every run does, and reports whether the model can do them.
func (e *enrolment) surveySkill(n int) (s *Skill, able bool) {
	s = &Skill{}
	s.add(e.packs(e.Trusted, n, func(n int) ask.Pack {
		return ask.BandPack(e.Case, ask.ID("enrol/easy", n), generator.Easy, ask.EasySize)
	})...)
	easy := s.band(generator.Easy)
	return s, easy.Asked > 0 && 3*easy.Right >= 2*easy.Asked
}

// tuneSkill measures the harder bands with n requests to each host, and chooses cells.
func (e *enrolment) tuneSkill(s *Skill, n int) {
	harder := func(series string) func(int) ask.Pack {
		return func(n int) ask.Pack {
			return ask.BandPack(e.Case, ask.ID(series, n), generator.Bands[1+n%2], questionsInPack)
		}
	}
	s.add(e.packs(e.Trusted, n, harder("enrol/harder"))...)
	substitute := &Skill{}
	if e.Substitute != "" {
		substitute.add(e.packs(e.Substitute, n, harder("enrol/substitute/harder"))...)
	}
	s.choose(substitute)
}

func (e *enrolment) enrolSkill(s *Skill, budget int) {
	tuning := max(2, budget/6)
	e.tuneSkill(s, tuning)
	if budget -= tuning; e.Substitute != "" {
		budget -= tuning
	}
	hosts := []probes.Target{e.Trusted}
	if e.Second != "" {
		hosts = append(hosts, e.Second)
	}
	for i, to := range hosts {
		series := ask.ID("enrol/chosen", i)
		for _, p := range e.packs(to, max(0, budget)/len(hosts), func(n int) ask.Pack { return s.pack(e.Case, ask.ID(series, n)) }) {
			s.calibrate(p)
		}
	}
	if s.Calibration.N() < fewestSamples {
		for i := range s.Cells {
			s.Cells[i].Chosen = false
		}
	}
}
