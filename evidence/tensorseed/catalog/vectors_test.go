package catalog

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/canon"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/chia"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// vector reads a file, and decodes it into each of docs.
func vector(t *testing.T, name string, docs ...any) []byte {
	t.Helper()
	data := must(os.ReadFile(testenv.Data(t, "vectors/tensorseed", name)))
	for _, doc := range docs {
		if err := json.Unmarshal(data, doc); err != nil {
			t.Fatal(err)
		}
	}
	return data
}

// mirror returns the official pin, with a local copy as its only source.
func mirror(t *testing.T, handler http.Handler) Pin {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	pin := Official()
	pin.Sources, pin.ChainCheck = []string{server.URL}, ChainOff
	return pin
}

func TestOfficialCatalogSyncs(t *testing.T) {
	pin := mirror(t, http.FileServer(http.Dir(testenv.Data(t, "vectors/tensorseed/upstream/catalog-rev3"))))
	client, expires := Client{Fetch: evidence.Over(nil)}, time.Unix(1795127808, 0)
	c := must(client.Sync(t.Context(), pin, nil, expires.Add(-time.Second)))
	if c.Revision != 3 || c.Root[:8] != "8aab1cf5" || len(c.Entries()) != 4 || must(c.Publisher()).Name != "Tuned Chaos" {
		t.Errorf("revision %d, root %s, %d entries", c.Revision, c.Root, len(c.Entries()))
	}
	if pin.Key.ID() != "CE1E0E3D543DFFB8" || must(LoadState(pin, must(c.MarshalState()))).Root != c.Root {
		t.Error("the key id or the stored state is wrong")
	}
	if _, err := client.Sync(t.Context(), pin, c, expires); !errors.Is(err, ErrExpired) {
		t.Errorf("at its expiry: %v", err)
	}

	s := syncer{fetch: client.Fetch, Catalog: &Catalog{Pin: pin, Source: pin.Sources[0], Root: hex.EncodeToString(make([]byte, 32)), entries: map[string]held{}}}
	if err := errors.Join(s.applyDelta(t.Context()), s.applyDelta(t.Context()), s.applyDelta(t.Context())); err != nil || s.Root != c.Root {
		t.Errorf("deltas alone give %s, %v", s.Root, err)
	}
	a := must(pin.verifyProof(vector(t, "upstream/catalog-rev3/tensorseed/chain-proof.json")))
	if a.Covers(c.Revision, c.Root) != nil || a.DataLayerRoot[:8] != "b3688416" || a.puzzle.String() != "a0746293f6e661b2f01310d86248bf8234eeb1b3032a4b847bb1f7986ee6169f" {
		t.Errorf("anchor %+v", a)
	}
}

func TestOfficialAnchorOnMainnet(t *testing.T) {
	mux, coin := http.NewServeMux(), vector(t, "derived/mainnet-coin-rev4.json")
	mux.Handle("/tensorseed/", http.StripPrefix("/tensorseed/", http.FileServer(http.Dir(testenv.Data(t, "vectors/tensorseed/upstream/catalog-rev4-partial")))))
	mux.HandleFunc("POST /get_coin_record_by_name", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(coin) })
	pin := mirror(t, mux)
	client := Client{Fetch: evidence.Over(nil), CoinAPIs: pin.Sources}
	a := must(client.Anchor(t.Context(), pin))
	if a.Revision != 4 || a.Root[:8] != "206d7047" || a.DataLayerRoot[:8] != "16876aad" || a.CoinID[:8] != "870eb4fc" || a.Coin != (CoinState{Height: 9568842}) {
		t.Errorf("anchor %+v", a)
	}
	// The head is accepted, and only the deltas that the vectors lack stop the sync.
	pin.ChainCheck = ChainStrict
	if _, err := client.Sync(t.Context(), pin, nil, time.Unix(1795182782, 0)); !evidence.IsNotFound(err) {
		t.Errorf("before its expiry: %v", err)
	}
	if _, err := client.Sync(t.Context(), pin, nil, time.Unix(1795182783, 0)); !errors.Is(err, ErrExpired) {
		t.Errorf("at its expiry: %v", err)
	}
}

// OfficialWith returns the official catalog with one entry, whose signature it checks.
func OfficialWith(entry Entry) (*Catalog, error) {
	c := &Catalog{Pin: Official(), Revision: 4}
	return c, c.fill([]Entry{entry})
}

func TestTestnetHashes(t *testing.T) {
	var proof struct {
		Key, Value string
		Node       chia.Hash `json:"node_hash"`
		Layers     []layer
	}
	var store struct {
		ID          chia.Hash `json:"store_id"`
		Coin        chia.Hash `json:"coin_id"`
		Generations []struct {
			Root   chia.Hash
			Inner  chia.Hash `json:"inner_puzzle_hash"`
			Puzzle chia.Hash `json:"puzzle_hash"`
		}
		Reply struct {
			Record struct{ Coin chia.Coin } `json:"coin_record"`
		} `json:"rpc_reply"`
	}
	vector(t, "upstream/testnet11-proof.json", &proof)
	vector(t, "upstream/testnet11-coin.json", &store)
	leaf := chia.Leaf(must(hex.DecodeString(proof.Key)), must(hex.DecodeString(proof.Value)))
	if leaf != proof.Node || must(fold(leaf, proof.Layers)) != store.Generations[1].Root || store.Reply.Record.Coin.ID() != store.Coin {
		t.Error("the leaf, the root or the coin id differs")
	}
	for _, g := range store.Generations {
		if got := chia.StorePuzzle(store.ID, g.Root, g.Inner); got != g.Puzzle {
			t.Errorf("puzzle %s, want %s", got, g.Puzzle)
		}
	}
}

func TestMinisignVector(t *testing.T) {
	key := must(ParseKey(string(vector(t, "upstream/minisign-test.pub"))))
	comment, err := key.verify(vector(t, "upstream/minisign-test.msg"), string(vector(t, "upstream/minisign-test.msg.minisig")))
	if err != nil || comment != "tensorseed test vector" {
		t.Error(comment, err)
	}
}

// PackageCatalog returns the catalog of the npm package's vectors, whose head names no snapshot.
func PackageCatalog(t *testing.T) *Catalog {
	type signed struct{ Body, Sig string }
	var v struct {
		Catalog struct {
			Name           string
			Pubkey         Key
			Head, Snapshot signed
			Now            int64 `json:"now_unix"`
		}
	}
	vector(t, "upstream/npm-vectors.json", &v)
	c, snapshot := v.Catalog, "snapshots/0000000001.json"
	files := map[string]string{"head.json": c.Head.Body, "head.json.minisig": c.Head.Sig, snapshot: c.Snapshot.Body, snapshot + ".minisig": c.Snapshot.Sig}
	pin := mirror(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(files[r.URL.Path[len("/main/"):]]))
	}))
	pin.Name, pin.Key = c.Name, c.Pubkey
	s := syncer{fetch: evidence.Over(nil), Catalog: &Catalog{Pin: pin, Source: pin.Sources[0], Snapshot: &Snapshot{snapshot, 1, canon.Hash([]byte(c.Snapshot.Body))}}}
	if err := s.loadSnapshot(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	return must(Client{Fetch: s.fetch}.Sync(t.Context(), pin, s.Catalog, time.Unix(c.Now, 0)))
}

func TestFollowListVector(t *testing.T) {
	var v struct {
		List struct {
			Body, Sig string
			Pubkey    Key
		} `json:"follow_list"`
	}
	vector(t, "upstream/npm-vectors.json", &v)
	body, sig := []byte(v.List.Body), []byte(v.List.Sig)
	if l := must(VerifyFollowList(body, sig, v.List.Pubkey)); l.Rev != 2 || string(must(l.Marshal())) != v.List.Body {
		t.Errorf("written again: %s", must(l.Marshal()))
	}
	for i := range body {
		body[i] ^= 1
		if _, err := VerifyFollowList(body, sig, v.List.Pubkey); !errors.Is(err, ErrSignature) {
			t.Fatalf("byte %d: %v", i, err)
		}
		body[i] ^= 1
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte(`{"schema":"ts.chainproof/1","layers":[{"other_hash_side":1}],"entry":{"key":"ts/v1/file-head"}}`))
	f.Add([]byte(`{"schema":"ts.follow-list/1","name":"a","rev":1,"issued_at":"2026-01-01T00:00:00Z","catalogs":[]}`))
	f.Add([]byte(`{"schema":"ts.filestate/1","catalog":"tensorseed","entries":[{"key":"ts/a","schema":"ts.signed/1","sig":"untrusted comment: \nRUQ=\ntrusted comment: \n"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		pin := Official()
		_, proofErr := pin.verifyProof(data)
		_, sigErr := pin.Key.verify(data, string(data))
		if c, err := LoadState(pin, data); proofErr == nil || sigErr == nil || err == nil && len(c.entries) > 0 {
			t.Fatal("accepted without the publisher's signature")
		}
		if l, err := ParseFollowList(data); err == nil {
			must(l.Marshal())
		}
	})
}
