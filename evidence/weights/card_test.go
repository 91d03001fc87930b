package weights

import (
	"reflect"
	"slices"
	"testing"

	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
)

func TestACardIsTheAuthors(t *testing.T) {
	for body, want := range map[string]Card{
		`{"tags":["region:us"],"cardData":{"tags":["medical","code"],"base_model":"O/Base"},"safetensors":{"parameters":{"F32":5,"BF16":70},"total":75}}`: {
			[]string{"medical", "code"}, Coordinates{Family: "o/base", Parameters: 75, Quantization: "bf16"},
		},
		`{"cardData":{"tags":"code","base_model":["o/a","o/b"]},"gguf":{"total":9}}`:                       {[]string{"code"}, Coordinates{Family: "o/m", Parameters: 9}},
		`{"config":{"quantization_config":{"quant_method":"awq"}},"safetensors":{"parameters":{"I32":1}}}`: {nil, Coordinates{Family: "o/m", Quantization: "awq"}},
	} {
		var asked string
		hub := Hub{Base: "https://hub.invalid", Fetch: answering([]byte(body), &asked)}
		if got := ct.Must(hub.Card(t.Context(), Source{"o/m", "a/b"})); !reflect.DeepEqual(got, want) || asked != "https://hub.invalid/api/models/o/m/revision/a%2Fb" {
			t.Errorf("%s gave %+v", asked, got)
		}
	}
	if _, err := (&Hub{Base: "https://hub.invalid", Fetch: answering([]byte("<html>"), new(string))}).Card(t.Context(), Source{Repo: "o/m"}); err == nil {
		t.Error("a web page is read as a card")
	}
}

func TestDiscoveryOnlyAdds(t *testing.T) {
	declared := Card{append(make([]string, 0, 8), "nsfw", "Code"), Coordinates{Quantization: "Q4_K_M"}}
	found := Card{[]string{"medical", "code"}, Coordinates{Family: "o/base", Parameters: 75, Quantization: "bf16"}}
	for name, c := range map[string]struct {
		id          string
		found, want Card
	}{
		"the union, and a declaration wins": {"o/m", found, Card{[]string{"nsfw", "Code", "medical"}, Coordinates{Family: "o/base", Parameters: 75, Quantization: "Q4_K_M"}}},
		"discovery is off":                  {"o/m", Card{}, declared},
		"there is no source":                {"gpt-4o", found, declared},
	} {
		if m, _, _ := Advertise(Setup{Naming: Naming{ID: c.id}, Card: declared, Discovered: c.found}); !reflect.DeepEqual(m.Card, c.want) {
			t.Errorf("%s: %+v", name, m.Card)
		}
	}
	if slices.Contains(declared.Tags[:3], "medical") {
		t.Error("a discovered tag reached the declared ones, which the node signs")
	}
}

func TestDetailsAreDeepOnlyWhenAsked(t *testing.T) {
	lean := Model{ID: "m", Digest: digestA, Unverifiable: true, Card: Card{Tags: []string{"code"}}}
	digest := lean
	digest.Tier, digest.Reason, digest.Match, digest.Path, digest.Conflict = RuntimeAttested, "why", Matched, "m.gguf", true
	placed, whole := lean, digest
	placed.Coordinates.Parameters, whole.Coordinates.Parameters = 7, 7
	for expand, want := range map[string]Model{"": lean, "unknown": lean, "digest": digest, "coordinates": placed, "coordinates,digest": whole} {
		if got := whole.Expanded(expand); !reflect.DeepEqual(got, want) {
			t.Errorf("expand=%s: %+v", expand, got)
		}
	}
}

func TestARegistryVerdictChangesNothingElse(t *testing.T) {
	for _, lookup := range []Lookup{{Match: Matched, Path: "m.gguf"}, {Match: Mismatch}, {Match: Unchecked}} {
		m, advertised, _ := Advertise(Setup{Naming: Naming{ID: "o/m"}, Pin: string(digestA), Lookup: lookup})
		if !advertised || m.Digest != digestA || m.Tier != OperatorPinned || m.Match != lookup.Match || m.Path != lookup.Path {
			t.Errorf("%s: %+v", lookup.Match, m)
		}
	}
	if m, _, _ := Advertise(Setup{Naming: Naming{ID: "gpt-4o"}, Pin: string(digestA), Lookup: Lookup{Match: Matched}}); m.Match != Unchecked {
		t.Errorf("with no source: %s", m.Match)
	}
	m, _, _ := Advertise(Setup{Naming: Naming{ID: "o/m"}, Pin: string(digestA), Runtime: []Digest{digestB}, Lookup: Lookup{Match: Mismatch}})
	if m.Digest != digestB || !m.Conflict {
		t.Errorf("a copied pin outlived the runtime's digest: %+v", m)
	}
}
