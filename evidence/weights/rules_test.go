package weights

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
)

var digestA, digestB, digestC = DigestOf([]byte("a")), DigestOf([]byte("b")), DigestOf([]byte("c"))

// foldAB was computed apart from this code, from the same formula.
const foldAB = "sha256:2951877bbcdd716c30509dda48ef7f83ce41ab1af9bbb878f03b5ec0c4885992"

func TestGate(t *testing.T) {
	for _, c := range []struct {
		name   string
		naming Naming
		want   Identity
	}{
		{"a declaration always wins", Naming{ID: "o/id", Declared: "hf:o/m@r", Backend: "hf:o/b"}, Identity{Declared, "hf:o/m@r", ""}},
		{"even over the list", Naming{ID: "glm-5.2", Declared: "hf:o/m"}, Identity{Declared, "hf:o/m", ""}},
		{"the id is the repository, unverified", Naming{ID: "No/Such-7B"}, Identity{FromID, "hf:No/Such-7B", ""}},
		{"the backend outranks the id", Naming{ID: "o/id", Backend: "hf:o/b@1"}, Identity{FromBackend, "hf:o/b@1", ""}},
		{"frontier", Naming{ID: "gpt-4o-mini"}, Identity{Frontier, "", "openai/gpt-4o-mini"}},
		{"frontier", Naming{ID: "claude-opus-4-5"}, Identity{Frontier, "", "anthropic/claude-opus-4-5"}},
		{"frontier", Naming{ID: "gemini-2.5-pro"}, Identity{Frontier, "", "google/gemini-2.5-pro"}},
		{"frontier", Naming{ID: "grok-4.5"}, Identity{Frontier, "", "xai/grok-4.5"}},
		{"a routing vendor", Naming{ID: "x-ai/grok-4.5"}, Identity{Frontier, "", "xai/grok-4.5"}},
		{"a routing vendor", Naming{ID: "google/gemini-2.5-pro"}, Identity{Frontier, "", "google/gemini-2.5-pro"}},
		{"an unknown vendor", Naming{ID: "acme/grok-4.5"}, Identity{FromID, "hf:acme/grok-4.5", ""}},
		{"a vendor's open model", Naming{ID: "openai/gpt-oss-20b"}, Identity{FromID, "hf:openai/gpt-oss-20b", ""}},
		{"the repository is attached", Naming{ID: "glm-5.2"}, Identity{Frontier, "hf:zai-org/GLM-5.2", ""}},
		{"the repository is attached", Naming{ID: "z-ai/glm-4.6"}, Identity{Frontier, "hf:zai-org/GLM-4.6", ""}},
		{"the repository is attached", Naming{ID: "kimi-k2.6"}, Identity{Frontier, "hf:moonshotai/Kimi-K2.6", ""}},
		{"an image model is exempt", Naming{ID: "flux", Image: true}, Identity{Ground: ImageModel}},
		{"a discovered id is dropped", Naming{ID: "qwen2.5-7b-instruct"}, Identity{}},
		{"two slashes are no repository", Naming{ID: "a/b/c"}, Identity{}},
	} {
		got, err := Gate(c.naming)
		_, advertised, _ := Advertise(Setup{Naming: c.naming})
		if got != c.want || err != nil || advertised != (c.want.Ground != "") {
			t.Errorf("%s: %+v, %v", c.name, got, err)
		}
	}
	for _, source := range []string{"not-a-real-ref", "o/m", "hf:o", "hf:o/m@", "hf:../m", "hf:o/m?x", "hf:o/m@..", "hf:o/m/x"} {
		if _, err := Gate(Naming{ID: "gpt-4o", Declared: source, Image: true}); err == nil {
			t.Errorf("%q is accepted", source)
		}
	}
}

func TestDigests(t *testing.T) {
	dir := t.TempDir()
	var paths []string
	for name, content := range map[string]string{"x.gguf": "a", "y": "b", "copy": "a"} {
		paths = append(paths, filepath.Join(dir, name))
		if err := os.WriteFile(paths[len(paths)-1], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var hashed atomic.Int64
	files := ct.Must(HashFiles(t.Context(), paths, func(n int) { hashed.Add(int64(n)) }))
	if got := ct.Must(Fold(Digests(files)...)); got != foldAB || hashed.Load() != 3 {
		t.Errorf("%s after %d bytes", got, hashed.Load())
	}
	if got := ct.Must(Fold(Digest(strings.ToUpper(string(digestA))))); got != "sha256:ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb" {
		t.Errorf("one file gives %s", got)
	}
	for _, bad := range [][]Digest{nil, {digestA, digestA}, {digestA, ""}, {digestA, "sha256:ab"}} {
		if got, err := Fold(bad...); err == nil {
			t.Errorf("%v gives %s", bad, got)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, stopped := HashFiles(cancelled, paths, nil)
	if _, missing := HashFiles(t.Context(), append(paths, dir), nil); missing == nil || stopped == nil {
		t.Errorf("a directory gives %v, and a cancelled context %v", missing, stopped)
	}
}

func TestAdvertise(t *testing.T) {
	type list = []Digest
	none := func(reason string) Model { return Model{Unverifiable: true, Reason: reason} }
	for _, c := range []struct {
		name  string
		setup Setup
		want  Model
	}{
		{"nothing configured", Setup{}, Model{}},
		{"local", Setup{Supervised: list{digestA}}, Model{Digest: digestA, Tier: NodeSupervised}},
		{"a runtime", Setup{Runtime: list{digestA}}, Model{Digest: digestA, Tier: RuntimeAttested}},
		{"files", Setup{Files: list{digestB, digestA}, Remote: true}, Model{Digest: foldAB, Tier: OperatorDeclared}},
		{"a pin is not verified", Setup{Pin: string(digestC)}, Model{Digest: digestC, Tier: OperatorPinned}},
		{"declaring lowers the tier", Setup{Supervised: list{digestA}, Files: list{digestA}}, Model{Digest: digestA, Tier: OperatorDeclared}},
		{"a remote provider", Setup{Remote: true}, none("no_local_weights")},
		{"a runtime that cannot be asked leaves the declaration", Setup{Remote: true, Pin: string(digestA)}, Model{Digest: digestA, Tier: OperatorPinned}},
		{"an image model", Setup{Naming: Naming{Image: true}}, none("image_model")},
		{"a hashing failure", Setup{Files: list{digestA, ""}}, none("hash_failed")},
		{"split parts", Setup{Runtime: list{digestA, digestB}}, Model{Digest: foldAB, Tier: RuntimeAttested}},
		{"all parts or none", Setup{Runtime: list{digestA, digestB, ""}}, none("runtime_unverified")},
		{"parts that are alike", Setup{Runtime: list{digestA, digestA}}, none("split_weights")},
		{"agreement promotes", Setup{Runtime: list{digestA, digestB}, Files: list{digestB, digestA}}, Model{Digest: foldAB, Tier: RuntimeAttested}},
		{"the runtime replaces a pin", Setup{Runtime: list{digestA}, Pin: string(digestB)}, Model{Digest: digestA, Tier: RuntimeAttested, Conflict: true}},
		{"the runtime replaces files", Setup{Runtime: list{digestA}, Files: list{digestB}}, Model{Digest: digestA, Tier: RuntimeAttested, Conflict: true}},
		{"an unverified runtime contradicts nothing", Setup{Runtime: list{""}, Pin: string(digestB)}, Model{Digest: digestB, Tier: OperatorPinned}},
		{"local has no second opinion", Setup{Supervised: list{digestA}, Pin: string(digestB)}, Model{Digest: digestB, Tier: OperatorPinned}},
	} {
		c.setup.ID, c.want.ID, c.want.Source = "o/m", "o/m", "hf:o/m"
		if c.setup.Image {
			c.want.Source = ""
		}
		if c.want.Digest != "" {
			c.want.Match = Unchecked
		}
		if got, _, err := Advertise(c.setup); !reflect.DeepEqual(got, c.want) || err != nil {
			t.Errorf("%s: %+v, %v", c.name, got, err)
		}
	}
	if _, _, err := Advertise(Setup{Naming: Naming{ID: "o/m"}, Pin: "sha256:12"}); err == nil {
		t.Error("a malformed pin is accepted")
	}
}

func TestTierAndMatchAreReadTogether(t *testing.T) {
	for rank, tier := range []Tier{"other", OperatorPinned, OperatorDeclared, RuntimeAttested, NodeSupervised} {
		if tier.strength() != rank {
			t.Errorf("%s has the strength %d", tier, tier.strength())
		}
		for _, match := range []Match{Matched, Mismatch, Unchecked} {
			corroborates, meaning := corroboration(tier, match, false)
			if corroborates != (rank > 1 && match == Matched) || corroborates && !strings.Contains(meaning.Error(), "own word") {
				t.Errorf("%s + %s: %s", tier, match, meaning)
			}
		}
	}
}

// offers reads "1a 2b 3-" as owner 1 with digest a, owner 2 with b, and owner 3 with none.
func offers(text string) (list []Offer) {
	for word := range strings.FieldsSeq(text) {
		o := Offer{Owner: strings.Trim(word[:1], "?"), Model: Model{ID: "m", Source: "hf:o/m"}}
		if word[1] != '-' {
			o.Digest = DigestOf([]byte(word[1:]))
		}
		list = append(list, o)
	}
	return list
}

func TestConsensus(t *testing.T) {
	for _, c := range []struct {
		name, offers string
		first        func(*Offer)
		demoted      string
	}{
		{"two owners against one", "1b 2a 3a", nil, "x.."},
		{"three against two", "1b 2b 3a 4a 5a", nil, "xx..."},
		{"no digest costs nothing", "1- 2a 3a", nil, "..."},
		{"a registry verdict costs nothing", "1a 2a 3a", func(o *Offer) { o.Match = Mismatch }, "..."},
		{"nor does an unchecked one", "1a 2a 3a", func(o *Offer) { o.Match = Unchecked }, "..."},
		{"a tier raises nobody", "1b 2a 3a", func(o *Offer) { o.Tier, o.Match = NodeSupervised, Matched }, "x.."},
		{"tags and coordinates do not part", "1b 2a 3a", func(o *Offer) { o.Card = Card{[]string{"code"}, Coordinates{Quantization: "Q4"}} }, "x.."},
		{"a fleet is one owner", "1b 2a 2a 2a", nil, "...."},
		{"in any case", "1b xa Xa", nil, "..."},
		{"nor does a fleet defend", "1b 1b 1b 2a 3a", nil, "xxx.."},
		{"unknown owners have no vote", "1b ?a ?a 2a", nil, "...."},
		{"one against one", "1b 2a", nil, ".."},
		{"an even split", "1b 2b 3a 4a", nil, "...."},
		{"outside an even split", "1c 2b 3b 4a 5a", nil, "x...."},
		{"a repack with its own source", "1b 2a 3a", func(o *Offer) { o.Source = "hf:o/m-GGUF" }, "..."},
		{"a repack with its own id", "1b 2a 3a", func(o *Offer) { o.ID = "m-q4" }, "..."},
		{"case and revision do not part", "1b 2a 3a", func(o *Offer) { o.Source = "hf:O/M@abc" }, "x.."},
		{"nor does a digest's case", "1a 2a 3a", func(o *Offer) { o.Digest = Digest(strings.ToUpper(string(o.Digest))) }, "..."},
	} {
		list := offers(c.offers)
		if c.first != nil {
			c.first(&list[0])
		}
		for i, s := range Consensus(list) {
			if s.Demoted != (c.demoted[i] == 'x') {
				t.Errorf("%s: offer %d stands at %+v", c.name, i+1, s)
			}
		}
	}
	if got := Demote([]int{1, 2, 3, 4}, Consensus(offers("1b 2a 3- 4a"))); !slices.Equal(got, []int{2, 3, 4, 1}) {
		t.Errorf("the order is %v", got)
	}
}

func TestConsensusIgnoresOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var text strings.Builder
		for range 9 {
			text.WriteString(string([]byte{"123456?"[r.IntN(7)], "abcd-"[r.IntN(5)], ' '}))
		}
		list := offers(text.String())
		want := Consensus(list)
		slices.Reverse(list)
		slices.Reverse(want)
		if got := Consensus(list); !slices.Equal(got, want) {
			t.Fatalf("%s: %v, then %v", text.String(), want, got)
		}
	}
}
