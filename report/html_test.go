package report_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/llmverify/llm-verify/internal/browsertest"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
)

func TestThePageAloneReplays(t *testing.T) {
	for name, r := range samples(t) {
		page := written(t, r.WriteHTML)
		again := replay(t, page)
		again.Baseline = r.Baseline
		if diff := cmp.Diff(string(written(t, r.WriteJSON)), string(written(t, again.WriteJSON))); diff != "" {
			t.Errorf("%s: the replay differs\n%s", name, diff)
		}
		if bytes.Contains(page, []byte(key)) {
			t.Errorf("%s: the page holds the key", name)
		}
	}
}

func TestPagesInABrowser(t *testing.T) {
	b := browsertest.Start(t)
	// What each page shows with nothing clicked, in order.
	for name, want := range map[string][]string{
		"honest": {
			"Pass", "No fault was found", "Model", "Unproven", "Billing", "Protocol", "Speed", "Not tested", "Ruled out", "Billed against true input tokens",
			"How streams arrived", "Accuracy by difficulty", "The path of a request", "USD before any hidden reasoning", "llm-verify enrol", "Seed", "llm-verify replay",
		},
		"cheating": {"Fail", "Since the baseline", "New", "Observed", "Expected", "Remedy", "Fail at", "Replies that differed", "Raw exchanges", "Billed against true input tokens"},
		"refused":  {"Inconclusive", "HTTP 401", "Not tested"},
		"signed":   {"Signed evidence", "The trust tier is Wallet bound", "revocation"},
	} {
		b.Show(written(t, samples(t)[name].WriteHTML))
		b.CheckInert()
		b.Photograph(name)
		inOrder(t, name, b.Text(), want)
		if broken := browsertest.Eval[[]string](b, `[...document.links].map(a => a.hash.slice(1)).filter(id => !document.getElementById(id))`); len(broken) > 0 {
			t.Errorf("%s: links lead nowhere: %q", name, broken)
		}
		// Rows of a kind look alike, and axe is slow, so only the first of each is opened.
		browsertest.Eval[bool](b, `[".group", ".check", ".problem .fold", ".problem .exchange"].forEach(s => document.querySelector(s)?.setAttribute("open", "")), true`)
		b.CheckAccessible()
		b.Photograph(name + "-unfolded")
	}

	// A link to an exchange opens the folds around it.
	b.Show(written(t, samples(t)["honest"].WriteHTML))
	if !browsertest.Eval[bool](b, `document.querySelector('a[href="#x1"]').click(), new Promise(r => setTimeout(() => r(document.getElementById("x1").checkVisibility())))`) {
		t.Error("the link's exchange stayed folded")
	}

	c := compared(t, "en")
	b.Show(written(t, c.WriteHTML))
	b.CheckInert()
	b.CheckAccessible()
	b.Photograph("comparison")
	inOrder(t, "comparison", b.Text(), []string{"Fail", "Lanes compared: 9", "elm", "forensic run", "acorn", "Each lane among its peers", "σ", "How alike they answer"})
	if links := browsertest.Eval[[]string](b, `[...document.links].map(a => a.getAttribute("href"))`); len(links) != 9 || links[0] != "./elm.html" {
		t.Errorf("the links are %q", links)
	}
	inOrder(t, "comparison's summary", text(t, c), []string{"FAIL", "Fail: elm. Pass: 8 of 9.", "gpt-4.1", "elm", "forensic run", "acorn", "seed 7"})

	b.Show(written(t, reconciled(t, "en").WriteHTML))
	b.CheckInert()
	b.CheckAccessible()
	b.Photograph("reconciliation")
}

func inOrder(t *testing.T, name, text string, want []string) {
	t.Helper()
	rest := text
	for _, w := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, w); !found {
			t.Errorf("%s lacks %q in its place:\n%s", name, w, text)
			return
		}
	}
}

// long returns an audit whose exchanges are repeated up to n.
func long(t testing.TB, n int) *report.Report {
	r := audit(t, lane(t))
	usual := slices.Clone(r.Transcript.Exchanges)
	for i := len(usual); i < n; i++ {
		x := usual[i%len(usual)]
		r.Transcript.Add(&probes.Exchange{Step: fmt.Sprint("copy/", i), Purpose: x.Purpose, Dialect: x.Dialect, Ordinary: x.Ordinary, Streamed: x.Streamed, Attempts: x.Attempts})
	}
	return r
}

func BenchmarkWriteHTML(b *testing.B) {
	for _, n := range []int{0, 1000} {
		r := long(b, n)
		b.Run(fmt.Sprint(len(r.Transcript.Exchanges), " exchanges"), func(b *testing.B) {
			b.SetBytes(int64(len(written(b, r.WriteHTML))))
			for b.Loop() {
				must(b, r.WriteHTML(io.Discard))
			}
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, n := range []int{0, 1000} {
		r := long(b, n)
		page := written(b, r.WriteHTML)
		b.Run(fmt.Sprint(len(r.Transcript.Exchanges), " exchanges"), func(b *testing.B) {
			for b.Loop() {
				replay(b, page)
			}
		})
	}
}
