package weights

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/tdx"
	"github.com/llmverify/llm-verify/evidence/tdx/tdxtest"
)

func TestBindingVectors(t *testing.T) {
	type vector struct {
		Key      string `json:"node_pubkey"`
		Operator uint64 `json:"operator_id,string"`
		Node     uint64 `json:"node_id,string"`
		Entries  []BoundModel
		Models   string `json:"h_app_hex"`
		Posture  string `json:"h_posture_hex"`
		Nonce    string `json:"nonce_hex"`
		Error    string
		Want     string `json:"expected_hex"`
	}
	word := func(text string) (w [32]byte) {
		copy(w[:], ct.Must(hex.DecodeString(text)))
		return w
	}
	postures := map[string]*Posture{"f60e38bb": nil, "dc63cd78": {"named_upstream", "https://api.x.ai/v1", true, false}}
	refusals := map[string]string{"duplicate_model_id": "duplicate", "empty_model_id": "empty", "state_digest_disagree": "disagree"}
	count := 0
	for kind, vectors := range ct.Decode[map[string][]vector](t, ct.Vector(t, "zs/attest_vectors.subset.json")) {
		for i, v := range vectors {
			got, err := hashModels(v.Entries)
			switch count++; kind {
			case "report_data":
				data := ct.Must((&Binding{NodeKey: v.Key, OperatorID: v.Operator}).ReportData())
				got = [32]byte(data[:32])
			case "aux_binding":
				got = hashAux(v.Node, word(v.Models), hashPosture(postures[v.Posture[:8]]), word(v.Nonce))
			}
			if got != word(v.Want) || (err != nil) != (v.Error != "") || err != nil && !strings.Contains(err.Error(), refusals[v.Error]) {
				t.Errorf("%s %d: %x, %v", kind, i, got, err)
			}
		}
	}
	if count != 24 {
		t.Errorf("%d vectors", count)
	}
}

func TestTheBindingCoversEachMember(t *testing.T) {
	seen := map[[32]byte]bool{}
	for _, m := range []BoundModel{{"m", "s", "d", Measured}, {"x", "s", "d", Measured}, {"m", "x", "d", Measured}, {"m", "s", "x", Measured}, {"m", "s", "d", Pinned}} {
		sum := ct.Must(hashModels([]BoundModel{m}))
		if seen[sum] {
			t.Errorf("%v hashes as another entry does", m)
		}
		seen[sum] = true
	}
}

func TestBoundModelsAreReadStrictly(t *testing.T) {
	const good = `{"model_id":"m","source":"","weights_digest":"d","weights_state":1.0,"extra":1}`
	ct.Decode[BoundModel](t, []byte(good))
	for old, bad := range map[string]string{`"source":"",`: "", `""`: "null", `"d"`: "1", "model_id": "Model_ID", "1.0": "1.5", ":1.0": ":4", good: "null"} {
		if json.Unmarshal([]byte("["+strings.Replace(good, old, bad, 1)+"]"), new([]BoundModel)) == nil {
			t.Errorf("%s in place of %s is accepted", bad, old)
		}
	}
}

// A node serves details and, given a machine, an attestation of bound.
type node struct {
	Details
	machine *tdxtest.Machine
	bound   []BoundModel
	// edit changes what is signed, and not what is published.
	edit func(*[64]byte)
}

func (n *node) serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() == DetailsPath+"?expand=digest,coordinates&model=m" {
			_, _ = w.Write(ct.Must(json.Marshal(n.Details)))
			return
		}
		if r.URL.Path != attestationPath {
			http.NotFound(w, r)
			return
		}
		nonce := r.URL.Query().Get("nonce")
		data := ct.Must((&Binding{"age1", n.OperatorID, n.NodeID, n.bound, nil, [32]byte(ct.Must(hex.DecodeString(nonce)))}).ReportData())
		if n.edit != nil {
			n.edit(&data)
		}
		_, _ = w.Write(ct.Must(json.Marshal(attestation{
			Report: n.machine.Quote(data), Log: n.machine.Software.Log, AppCompose: n.machine.Software.AppCompose, NodeKey: "age1",
			Models: ct.Must(json.Marshal(n.bound)), Nonce: strings.ToUpper(nonce), Collateral: ct.Must(json.Marshal(n.machine.Collateral())),
		})))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestCheck(t *testing.T) {
	published := DigestOf([]byte("m.gguf"))
	newNode := func(owner string, digest Digest) *node {
		return &node{
			Details: Details{OperatorID: 4, NodeID: 9, Owner: owner, Models: []Model{{ID: "m", Source: "hf:o/m", Digest: digest, Tier: RuntimeAttested}}},
			machine: tdxtest.New(time.Now()), bound: []BoundModel{{"m", "hf:o/m", digest, Measured}},
		}
	}
	peers := func(k *Checker, digest Digest) {
		k.Peers = []string{newNode("2", digest).serve(t), newNode("3", digest).serve(t)}
	}
	sized := func(stated int64) func(*node, *Model, *Checker) {
		return func(_ *node, m *Model, k *Checker) {
			m.Coordinates.Parameters = stated
			k.Cards = func(context.Context, Source) (Card, error) {
				return Card{Coordinates: Coordinates{Parameters: 7.6e9}}, nil
			}
		}
	}
	const tee = "dstack-tdx"
	for _, c := range []struct {
		name          string
		change        func(*node, *Model, *Checker)
		check         string
		result, whole evidence.Outcome
		why           string
	}{
		{"self-reported", func(*node, *Model, *Checker) {}, CheckCorroboration, evidence.Passed, evidence.NotChecked, "own word"},
		{"a copied pin", func(_ *node, m *Model, _ *Checker) { m.Tier = OperatorPinned }, CheckCorroboration, evidence.NotChecked, evidence.NotChecked, "copied"},
		{"the node's own match", func(_ *node, m *Model, k *Checker) { m.Match, k.Hub = Matched, nil }, CheckCorroboration, evidence.NotChecked, evidence.NotChecked, "unchecked"},
		{"no digest", func(_ *node, m *Model, _ *Checker) { m.Digest = "" }, CheckDigest, evidence.NotChecked, evidence.NotChecked, "no digest"},
		{"a malformed digest", func(_ *node, m *Model, _ *Checker) { m.Digest = "md5:1" }, CheckDigest, evidence.Failed, evidence.Failed, ""},
		{"no source", func(_ *node, m *Model, _ *Checker) { m.Source = "" }, CheckSource, evidence.Failed, evidence.Failed, ""},
		{"hosted", func(_ *node, m *Model, _ *Checker) { m.Source, m.CanonicalID = "", "v/m" }, CheckRegistry, evidence.NotChecked, evidence.NotChecked, "source"},
		{"a conflict", func(_ *node, m *Model, _ *Checker) { m.Conflict = true }, CheckDeclaration, evidence.Failed, evidence.Failed, ""},
		{"a repack", func(_ *node, m *Model, _ *Checker) { m.Digest = digestA }, CheckRegistry, evidence.Failed, evidence.Failed, "does not publish"},
		{"an admitted repack", func(_ *node, m *Model, k *Checker) { m.Match, k.Hub = Mismatch, nil }, CheckRegistry, evidence.Failed, evidence.Failed, "itself"},
		{"a set we cannot guess", func(_ *node, m *Model, _ *Checker) { m.Digest, m.Match = digestA, Matched }, CheckRegistry, evidence.NotChecked, evidence.NotChecked, "although"},
		{"a size from the name", sized(7e9), CheckCoordinates, evidence.Passed, evidence.NotChecked, "7000000000 parameters"},
		{"another size is no failure", sized(70e9), CheckCoordinates, evidence.Passed, evidence.NotChecked, "70000000000 parameters"},
		{"tags are unsigned", func(n *node, m *Model, _ *Checker) { n.TEE.Mode, m.Tags = tee, []string{"code"} }, CheckBinding, evidence.Passed, evidence.Passed, "measured"},
		{"a proxy's operators disagree", func(_ *node, m *Model, _ *Checker) { m.Digest, m.Disputed = "", true }, CheckConsensus, evidence.Failed, evidence.Failed, "proxy"},
		{"peers agree", func(_ *node, _ *Model, k *Checker) { peers(k, published) }, CheckConsensus, evidence.Passed, evidence.NotChecked, "3 distinct"},
		{"peers contradict", func(_ *node, _ *Model, k *Checker) { peers(k, digestA) }, CheckConsensus, evidence.Failed, evidence.Failed, "demoted"},
		{"confidential", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode = tee }, CheckCorroboration, evidence.Passed, evidence.Passed, "measured machine"},
		{"unknown software", func(n *node, _ *Model, k *Checker) { n.TEE.Mode, k.TDX.Composes = tee, nil }, CheckBinding, evidence.Passed, evidence.NotChecked, ""},
		{"a bound pin", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode, n.bound[0].State = tee, Pinned }, CheckBinding, evidence.Passed, evidence.NotChecked, "declared"},
		{"another list", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode, n.edit = tee, func(d *[64]byte) { d[40]++ } }, CheckBinding, evidence.Failed, evidence.Failed, "reproduce"},
		{"the tier is unsigned", func(n *node, m *Model, _ *Checker) { n.TEE.Mode, m.Tier = tee, OperatorPinned }, CheckBinding, evidence.Passed, evidence.NotChecked, "measured"},
		{"bound, but not published", func(n *node, m *Model, _ *Checker) { n.TEE.Mode, m.Digest, n.bound[0].Digest = tee, digestA, digestA }, CheckBinding, evidence.Passed, evidence.Failed, "measured"},
		{"an old node", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode, n.edit = tee, func(d *[64]byte) { clear(d[32:]) } }, CheckBinding, evidence.NotChecked, evidence.NotChecked, "older"},
		{"a trailing list", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode, n.bound = tee, nil }, CheckBinding, evidence.NotChecked, evidence.NotChecked, "75 s"},
		{"debug", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode, n.machine.Debug = tee, true }, tdx.CheckDebug, evidence.Failed, evidence.Failed, ""},
		{"a stub", func(n *node, _ *Model, _ *Checker) { n.TEE.Mode = "stub" }, CheckBinding, evidence.Failed, evidence.Failed, "stub"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode("1", published)
			k := &Checker{Fetch: evidence.Over(nil), Hub: newHub(t, "m.gguf"), TDX: tdx.Verifier{Policy: n.machine.Verifier().Policy}}
			c.change(n, &n.Models[0], k)
			r := ct.Must(k.Check(t.Context(), n.serve(t), "m"))
			if got := r.Checks.Get(c.check); got.Outcome != c.result || !strings.Contains(got.Why, c.why) || r.Outcome != c.whole ||
				c.check == CheckCoordinates && got.Warning != (n.Models[0].Coordinates.Parameters > 7e9) {
				t.Errorf("%s, with %+v", r.Outcome, r.Checks)
			}
		})
	}
}

func TestOtherServersHaveNoDetails(t *testing.T) {
	for body, want := range map[string]error{
		`<html>`: ErrNoDetails, `{"models":[{"id":"m"}]}`: ErrNoDetails, `{"operator_id":1,"models":[]}`: ErrNotServed,
		fmt.Sprintf(`{"models":[{"id":"m","weights_digest":%q}]}`, digestA): nil,
	} {
		k := Checker{Fetch: answering([]byte(body), new(string))}
		if _, err := k.Check(t.Context(), "https://node.invalid", "m"); !errors.Is(err, want) {
			t.Errorf("%s: %v", body, err)
		}
	}
}
