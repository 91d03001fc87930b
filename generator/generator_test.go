package generator_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/internal/sim/solve"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestAnswersAgreeWithASecondSolver(t *testing.T) {
	for _, f := range generator.Families() {
		for level := 1; level <= generator.MaxLevel; level++ {
			seeds := uint64(10)
			if level <= 4 || level == f.Levels.Medium || level == f.Levels.Hard {
				seeds = 200
			}
			for seed := range seeds {
				q := f.AtLevel(seed, "test", level)
				found := solve.All(generator.Prompt(generator.Rand(seed, "prompt"), q))
				if len(found) != 1 || found[0].Family != f.Name {
					t.Fatalf("%s: the solver found %+v in\n%s", f.Name, found, q.Text)
				}
				got := found[0].Answer
				if date, err := time.Parse("2 January 2006", got); err == nil {
					got = date.Format(time.DateOnly)
				}
				if got != q.Answer || strings.Contains(q.Text, "%!") {
					t.Fatalf("%s: answer %s, solver %s\n%s", f.Name, q.Answer, got, q.Text)
				}
				if band := slices.Index(generator.Bands, q.Band); level == f.Levels.Of(q.Band) && found[0].Difficulty != float64(band+1) {
					t.Fatalf("%s: difficulty %v in the %s band\n%s", f.Name, found[0].Difficulty, q.Band, q.Text)
				}
			}
		}
	}
}

func TestPacksAreGradedQuestionByQuestion(t *testing.T) {
	bands := slices.Repeat(generator.Bands, 2)
	for seed := range uint64(200) {
		r := generator.Rand(seed, "pack")
		qs := generator.Draw(generator.Families(), seed, "pack", bands...)
		found := solve.All(generator.Prompt(r, qs...))
		if len(found) != len(qs) {
			t.Fatalf("seed %d: found %d of %d questions", seed, len(found), len(qs))
		}
		var reply string
		var want []generator.Grade
		for i, s := range found {
			answer, grade := s.Answer, generator.Right
			if r.IntN(2) == 0 {
				answer, grade = s.Decoys[r.IntN(len(s.Decoys))], generator.Wrong
			}
			reply, want = reply+fmt.Sprintf("Answer %d: %s\n", i+1, answer), append(want, grade)
		}
		if got := generator.GradeReply(reply, qs...); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v for\n%s", seed, got, want, reply)
		}
	}
}

func TestNoAnswerIsWorthGuessing(t *testing.T) {
	const draws = 600
	for _, f := range generator.Families() {
		for _, level := range []int{1, f.Levels.Easy, f.Levels.Medium, f.Levels.Hard} {
			answers, texts := map[string]int{}, map[string]bool{}
			for seed := range uint64(draws) {
				q := f.AtLevel(seed, "guess", level)
				answers[q.Answer]++
				texts[q.Text] = true
				if answers[q.Answer] > draws/10 {
					t.Fatalf("%s at level %d: %q is right more than one time in ten", f.Name, level, q.Answer)
				}
			}
			if len(texts) < draws*95/100 {
				t.Errorf("%s at level %d: only %d of %d questions differ", f.Name, level, len(texts), draws)
			}
		}
	}
}

// A failure here means that stored seeds would replay as other questions: raise the family's Version.
func TestQuestionsNeverChangeWithinAVersion(t *testing.T) {
	var got strings.Builder
	for _, f := range generator.Families() {
		all := sha256.New()
		for level := 1; level <= generator.MaxLevel; level++ {
			for seed := range uint64(5) {
				q := f.AtLevel(seed, "golden", level)
				fmt.Fprintln(all, q.Text, q.Answer)
			}
		}
		q := f.Question(1, "golden", generator.Easy)
		fmt.Fprintf(&got, "== %s version %d, levels %v, digest %x\n%s\n-> %s\n\n", f.Name, f.Version, f.Levels, all.Sum(nil)[:8], q.Text, q.Answer)
	}
	testenv.Golden(t, "testdata/questions.golden", got.String())
}

func TestDrawUsesEveryFamilyBeforeRepeatingOne(t *testing.T) {
	families := generator.Families()
	qs := generator.Draw(families, 7, "draw", slices.Repeat([]generator.Band{generator.Hard}, 2*len(families))...)
	used, texts := map[string]bool{}, map[string]bool{}
	for i, q := range qs {
		if i < len(families) {
			used[q.Family] = true
		}
		texts[q.Text] = true
	}
	if len(used) != len(families) || len(texts) != len(qs) {
		t.Errorf("%d families and %d different questions in %d draws", len(used), len(texts), len(qs))
	}
	if qs := generator.Draw(nil, 7, "draw", generator.Easy); qs != nil {
		t.Errorf("drew %v from no families", qs)
	}
}

func ExampleFamily() {
	rent := generator.Family{
		Name: "rent", Version: 1, Levels: generator.Levels{Easy: 2, Medium: 12, Hard: 36},
		Make: func(r *rand.Rand, months int) generator.Problem {
			monthly := 400 + r.IntN(900)
			return generator.Problem{
				Text:   fmt.Sprintf("The rent is %d a month. What do %d months cost?", monthly, months),
				Answer: fmt.Sprint(monthly * months),
			}
		},
	}
	q := generator.Draw([]generator.Family{rent}, 42, "example", generator.Medium)[0]
	fmt.Println(q.Family, q.Level, generator.GradeReply("That comes to **"+q.Answer+"** in all.", q))
	// Output: rent 12 [right]
}

func BenchmarkDrawAndGrade(b *testing.B) {
	reply := strings.Repeat("Carrying 14 and 9 forward gives 23, and so the next step follows.\n", 40) + "Answer 1: 4\nAnswer 2: 9\nAnswer 3: 12"
	for seed := uint64(0); b.Loop(); seed++ {
		generator.GradeReply(reply, generator.Draw(generator.Families(), seed, "bench", generator.Bands...)...)
	}
}
