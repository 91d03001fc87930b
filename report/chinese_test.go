package report_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/browsertest"
	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

var (
	han = regexp.MustCompile(`\p{Han}`)
	// verbatim matches what is never translated: a lane's words, code and commands.
	verbatim = regexp.MustCompile("“[^”]*”|`[^`]*`|llm-verify [a-z]+")
	// english matches two words in a row, or a sentence that was filled in wrongly.
	english = regexp.MustCompile(`\b[A-Za-z][a-z]* [a-z]+\b|%!`)
	// terms are names of two words.
	terms = strings.NewReplacer("Wallet bound", "", "Spot checked", "", "Anthropic id", "")
)

func checkChinese(t *testing.T, name string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		for line := range strings.Lines(text) {
			if words := english.FindString(terms.Replace(verbatim.ReplaceAllString(line, ""))); words != "" {
				t.Errorf("%s: %q is not translated in %q", name, words, line)
			}
		}
	}
}

// prose returns what a report says in our own words.
func prose(r *report.Report) []string {
	all := slices.Concat(r.Verdict.Trace, r.Verdict.RuledOut, r.Verdict.NotTested, r.Skipped)
	for _, f := range r.Results {
		all = append(append(all, f.Label, f.Summary, f.Observed, f.Expected, f.RuledOut, f.About, f.Remedy), f.Details...)
	}
	return all
}

// decided returns all of a verdict that programs act on.
func decided(r *report.Report) []any {
	v := r.Verdict
	all := []any{v.Outcome, v.ExitCode, v.Score, v.GroupScores, v.Faults, v.Authenticity, v.Channel, v.Footing, len(v.Gates)}
	for _, f := range r.Results {
		all = append(all, []any{f.ID, f.Status, f.Basis, f.Fault, f.Watch, f.EValue, f.Metrics, f.Exchanges})
	}
	return all
}

func in(t *testing.T, lang string, r *report.Report) *report.Report {
	t.Helper()
	stored, err := report.Read(bytes.NewReader(written(t, r.WriteJSON)))
	must(t, err)
	again, err := llmverify.Replay(stored, llmverify.Config{Lang: lang})
	must(t, err)
	return again
}

func TestAnAuditInChinese(t *testing.T) {
	for _, faults := range []string{
		"pad-input=1.2 drop-tools drop-system=all ignore=max_tokens hidden-prompt=300",
		"swap pad-output=1.25 cache-twice drop-images=all break-characters replay=exact forge-provenance",
	} {
		cfg := lane(t, strings.Fields(faults)...)
		cfg.Lang = "zh"
		r := audit(t, cfg)
		if r.Verdict.Outcome != scoring.Fail || !han.MatchString(r.Verdict.Reason) {
			t.Errorf("%s: the verdict is %s: %s", faults, r.Verdict.Outcome, r.Verdict.Reason)
		}
		checkChinese(t, faults, append(prose(r), text(t, r), string(written(t, r.WriteMarkdown)))...)

		again := in(t, "en", r)
		if diff := cmp.Diff(decided(r), decided(again)); diff != "" {
			t.Errorf("%s: the verdict differs in English\n%s", faults, diff)
		}
		for _, text := range prose(again) {
			if han.MatchString(verbatim.ReplaceAllString(text, "")) {
				t.Errorf("%s: the English replay says %q", faults, text)
			}
		}
	}
}

func TestAReplayInChinese(t *testing.T) {
	for name, r := range samples(t) {
		again := in(t, "zh", r)
		if diff := cmp.Diff(decided(r), decided(again)); diff != "" {
			t.Errorf("%s: the verdict differs in Chinese\n%s", name, diff)
		}
		// The one quotes a lane's markup, and the other has checks whose reasons hold values.
		if name != "hostile" && name != "signed" {
			checkChinese(t, name, prose(again)...)
		}
	}
}

func reconciled(t *testing.T, lang string) *report.Reconciliation {
	t.Helper()
	const bill = `id,time,model,prompt_tokens,output_tokens,cost
a,2026-03-14T08:00:00Z,gpt-4.1,1500,250,0.005
b,2026-03-15T08:00:00Z,gpt-4.1,1500,250,0.0055
c,2026-03-16T08:00:00Z,gpt-4.1,3000,500,0.011
c,2026-03-16T08:00:00Z,gpt-4.1,3000,500,0.011
d,2026-03-17T08:00:00Z,gpt-4.1,1500,250,0
`
	s, err := ledger.Reconcile(t.Context(), ledger.Read("march.csv", strings.NewReader(bill), ledger.Layout{}), ledger.Options{})
	must(t, err)
	return &report.Reconciliation{Summary: s, Lang: lang}
}

func TestChinesePagesInABrowser(t *testing.T) {
	b := browsertest.Start(t)
	cheating := in(t, "zh", samples(t)["cheating"])
	cheating.SetBaseline(samples(t)["honest"], true)
	for name, page := range map[string]struct {
		html []byte
		want []string
	}{
		"honest":         {written(t, in(t, "zh", samples(t)["honest"]).WriteHTML), []string{"通过", "未发现问题", "未测试", "已排除", "请求的路径"}},
		"cheating":       {written(t, cheating.WriteHTML), []string{"未通过", "与基线相比", "实测", "预期", "解决办法"}},
		"comparison":     {written(t, compared(t, "zh").WriteHTML), []string{"未通过", "比较了 9 条通道", "elm", "取证级运行", "回答的相似程度"}},
		"reconciliation": {written(t, reconciled(t, "zh").WriteHTML), []string{"未通过", "多收", "按价格的 1.1 倍收费", "核对范围"}},
	} {
		b.Show(page.html)
		inOrder(t, name, b.Text(), page.want)
		checkChinese(t, name, browsertest.Eval[string](b, `[...document.querySelectorAll("pre, code")].reduce((text, e) => text.replace(e.innerText, "·"), document.body.innerText)`))
		b.CheckAccessible()
		b.Photograph("zh-" + name)
	}

	b.Show(written(t, in(t, "zh", samples(t)["signed"]).WriteHTML))
	inOrder(t, "signed", b.Text(), []string{"签名证据", "钱包绑定", "响应密钥、模型 id、钱包和时间的格式都正确"})
	b.Photograph("zh-signed")
}
