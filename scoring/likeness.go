package scoring

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Answers are a lane's replies to items that all the lanes were asked, in one order. An item with no reply is "".
type Answers []string

// fewestAnswers is how many items two lanes must both have answered to be compared.
const fewestAnswers = 12

// Likeness returns the share of items that two lanes answered alike, if both answered enough of them.
func (a Answers) Likeness(b Answers) (share float64, ok bool) {
	var both, same float64
	for i := range min(len(a), len(b)) {
		if a[i] != "" && b[i] != "" {
			if both++; a[i] == b[i] {
				same++
			}
		}
	}
	return round(same/max(both, 1), 3), both >= fewestAnswers
}

// Groups divides lanes by how alike they answer, and returns each group's
// indices, the largest group first. A lane with too few answers is in none.
//
// One model sampled twice may agree with itself on only half the items, so no
// fixed level marks a group. Lanes are joined from the most alike up, and a join is
// undone where one side agrees with itself clearly more than with the other.
// That takes three lanes: of two that differ, neither is the odd one.
func Groups(lanes []Answers) [][]int {
	likeness := make([][]float64, len(lanes))
	var trees []*tree
	for i, a := range lanes {
		likeness[i] = make([]float64, len(lanes))
		for j, b := range lanes {
			likeness[i][j], _ = a.Likeness(b)
		}
		if _, ok := a.Likeness(a); ok {
			trees = append(trees, &tree{lanes: []int{i}})
		}
	}
	if len(trees) == 0 {
		return nil
	}
	for len(trees) > 1 {
		left, right, best := 0, 1, -1.0
		for i := range trees {
			for j := i + 1; j < len(trees); j++ {
				if l := meanOverPairs(trees[i].lanes, trees[j].lanes, func(a, b int) (float64, bool) { return likeness[a][b], true }); l > best {
					left, right, best = i, j, l
				}
			}
		}
		trees[left] = &tree{slices.Sorted(slices.Values(slices.Concat(trees[left].lanes, trees[right].lanes))), trees[left], trees[right]}
		trees = slices.Delete(trees, right, right+1)
	}
	groups := trees[0].groups(lanes)
	slices.SortFunc(groups, func(a, b []int) int { return cmp.Or(len(b)-len(a), a[0]-b[0]) })
	return groups
}

type tree struct {
	lanes       []int
	left, right *tree
}

func (t *tree) groups(lanes []Answers) [][]int {
	if t.left == nil {
		return [][]int{t.lanes}
	}
	left, right := t.left.groups(lanes), t.right.groups(lanes)
	if len(left)+len(right) > 2 || apart(lanes, t.left.lanes, t.right.lanes) || apart(lanes, t.right.lanes, t.left.lanes) {
		return append(left, right...)
	}
	return [][]int{t.lanes}
}

// Two sides are apart when their likeness is under apartRatio of one side's
// own, by apartErrors standard errors. Both are judgement calls.
const apartRatio, apartErrors = 0.7, 3.5

func apart(lanes []Answers, side, other []int) bool {
	var own, gaps []float64
	for item := range lanes[side[0]] {
		same := func(a, b int) (float64, bool) {
			if item >= min(len(lanes[a]), len(lanes[b])) || lanes[a][item] == "" || lanes[b][item] == "" {
				return 0, false
			}
			if lanes[a][item] == lanes[b][item] {
				return 1, true
			}
			return 0, true
		}
		if within, between := meanOverPairs(side, side, same), meanOverPairs(side, other, same); !math.IsNaN(within + between) {
			own, gaps = append(own, within), append(gaps, within-between)
		}
	}
	if len(gaps) < fewestAnswers {
		return false
	}
	gap, deviation := stat.MeanStdDev(gaps, nil)
	return gap > (1-apartRatio)*stat.Mean(own, nil) && gap > apartErrors*stat.StdErr(deviation, float64(len(gaps)))
}

// meanOverPairs averages a value over the pairs of different lanes that have one. With none it is NaN.
func meanOverPairs(as, bs []int, value func(a, b int) (float64, bool)) float64 {
	var sum, n float64
	for _, a := range as {
		for _, b := range bs {
			if v, ok := value(a, b); ok && a != b {
				sum, n = sum+v, n+1
			}
		}
	}
	return sum / n
}
