package identity

import (
	"slices"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/internal/corpus"
	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/probes/internal/ask"
	"github.com/llmverify/llm-verify/wire"
)

func TestTheTableOfSlopesIsTheVocabularies(t *testing.T) {
	for name, tokenizer := range map[string]*bpe.Tokenizer{"o200k_base": bpe.O200k(), "cl100k_base": bpe.CL100k()} {
		var slopes []int64
		for _, unit := range ask.Units {
			slopes = append(slopes, int64(tokenizer.Count(unit)))
			if n := tokenizer.Count(strings.Repeat(unit, 5)); n != 5*tokenizer.Count(unit) {
				t.Errorf("%s: five of %q take %d tokens", name, unit, n)
			}
		}
		if !slices.Equal(slopes, ask.Vocabularies[name]) {
			t.Errorf("%s: %#v", name, slopes)
		}
	}
}

func TestRecordedSignaturesNameTheirModel(t *testing.T) {
	named := 0
	for _, e := range corpus.Load(t) {
		if e.Dialect != "anthropic" {
			continue
		}
		x := &probes.Exchange{Step: e.ID, Dialect: wire.Anthropic, Ordinary: true, Attempts: []probes.Attempt{{Status: e.Status, Body: []byte(e.Body)}}}
		soldAs := func(model string) probes.Finding {
			plan := &probes.Plan{Claimed: model, Facts: meter.Lookup(model)}
			return ThinkingSignature.Judge(probes.NewCase(plan, &probes.Transcript{Exchanges: []*probes.Exchange{x}}, nil))
		}
		own := soldAs(x.Reply().Model)
		if own.Status == probes.Skip {
			continue
		}
		if named++; own.Status != probes.Pass {
			t.Errorf("%s: %s", e.ID, own.Summary)
		}
		if other := soldAs("claude-opus-4-1"); !other.Watch || other.Accuses() {
			t.Errorf("%s sold as another model: %+v", e.ID, other)
		}
	}
	if named < 30 {
		t.Errorf("only %d recordings name their model", named)
	}
}

func FuzzSignedModel(f *testing.F) {
	f.Add("EgwKCjIIY2xhdWRlLXg=")
	f.Fuzz(func(t *testing.T, signature string) {
		if name := signedModel(signature); len(name) > len(signature) {
			t.Errorf("%q came out of %q", name, signature)
		}
	})
}
