package catalog_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"aead.dev/minisign"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPublishedClaimsMatchTheirManifests(t *testing.T) {
	read := func(name string) []byte { return must(os.ReadFile(testenv.Data(t, "vectors/tensorseed", name))) }
	var entry catalog.Entry
	var npm struct{ Claim string }
	if err := errors.Join(json.Unmarshal(read("upstream/catalog-rev4-partial/qwen-manifest.entry.json"), &entry), json.Unmarshal(read("upstream/npm-vectors.json"), &npm)); err != nil {
		t.Fatal(err)
	}
	for claim, cat := range map[string]*catalog.Catalog{string(read("guide/claim.json")): must(catalog.OfficialWith(entry)), npm.Claim: catalog.PackageCatalog(t)} {
		r := tensorseed.CheckClaim(t.Context(), tensorseed.Document{Origin: tensorseed.Origin{Kind: "file"}, Body: []byte(claim)}, tensorseed.ClaimCheck{
			ExpectURL: "https://llm.example.com/v1",
			Catalog:   func(context.Context, string) (*catalog.Catalog, error) { return cat, nil },
		}, time.Unix(1795132800, 0))
		if r.Verdict() != tensorseed.Pass || len(r.Checks) != 13 || r.Counts().Pass < 10 || !r.WalletVerified() {
			t.Errorf("%s: %+v", cat.Pin.Name, r.Checks)
		}
	}
}

func note(text string) tt.Doc { return tt.Doc{"ts/note": tt.Doc{"text": text}} }

func TestHistoryOnlyMovesForward(t *testing.T) {
	p := tt.NewPublisher(t, "test")
	p.Publish(note("a"))
	last := p.Catalog()
	sync := func(from *tt.Publisher) (*catalog.Catalog, error) {
		return from.Client().Sync(t.Context(), from.Pin, last, time.Now())
	}
	twin := p.Twin()
	for i, want := range []error{catalog.ErrRollback, catalog.ErrFork, catalog.ErrFork} {
		twin.Publish(note(fmt.Sprint(i)))
		if _, err := sync(twin); !errors.Is(err, want) {
			t.Errorf("another history at revision %d: %v, want %v", i+1, err, want)
		}
	}

	p.Publish(tt.Doc{"ts/note": nil, "ts/never-there": nil})
	p.Publish(tt.Doc{})
	if c := must(sync(p)); c.Revision != 4 || len(c.Entries()) != 1 || len(last.Entries()) != 2 {
		t.Errorf("revision %d with %d entries", c.Revision, len(c.Entries()))
	}
	for from, want := range map[int]error{4: catalog.ErrGap, 2: catalog.ErrRollback} {
		for _, ext := range []string{".json", ".json.minisig"} {
			p.SetFile("deltas/0000000003"+ext, p.File(fmt.Sprintf("deltas/%010d%s", from, ext)))
		}
		if _, err := sync(p); !errors.Is(err, want) {
			t.Errorf("delta %d in place of 3: %v", from, err)
		}
	}
}

func TestAnyChangedByteIsRefused(t *testing.T) {
	p, random := tt.NewPublisher(t, "test"), rand.New(rand.NewPCG(1, 2))
	for path, want := range map[string]error{"head.json": catalog.ErrSignature, "deltas/0000000001.json": catalog.ErrSignature, "chain-proof.json": catalog.ErrUnanchored} {
		good := p.File(path)
		for range 60 {
			bad, at := bytes.Clone(good), random.IntN(len(good))
			bad[at] ^= 1 << random.IntN(5)
			p.SetFile(path, bad)
			if _, err := p.Client().Sync(t.Context(), p.Pin, nil, time.Now()); !errors.Is(err, want) {
				t.Fatalf("%s, byte %d: %v", path, at, err)
			}
		}
		p.SetFile(path, good)
	}
	state := must(p.Catalog().MarshalState())
	if _, err := catalog.LoadState(p.Pin, bytes.Replace(state, []byte("Test"), []byte("Best"), 1)); !errors.Is(err, catalog.ErrSignature) {
		t.Errorf("edited state: %v", err)
	}
	p.SetFile("head.json.minisig", []byte(p.Sign(string(p.File("head.json")), "another purpose")))
	if _, err := p.Client().Sync(t.Context(), p.Pin, nil, time.Now()); !errors.Is(err, catalog.ErrSignature) {
		t.Errorf("another trusted comment: %v", err)
	}
}

func TestCoinEndpoints(t *testing.T) {
	p := tt.NewPublisher(t, "test")
	const rpc = "get_coin_record_by_name"
	record := string(p.File(rpc))
	spent := strings.Replace(record, `"spent_block_index":0`, `"spent_block_index":1000`, 1)
	for _, c := range []struct {
		name, answer string
		peak         int
		want         string // the coin's state, or "" for a refusal
	}{
		{"agrees", record, 0, "current"},
		{"is broken", "<html>", 0, "current"},
		{"saw it spent at the edge of grace", spent, 1192, "recently-spent (192 blocks ago)"},
		{"saw it spent long ago", spent, 1193, ""},
		{"has no such coin", `{"success":false,"error":"Coin record not found"}`, 0, ""},
		{"has another coin", strings.Replace(record, `"amount":1`, `"amount":3`, 1), 0, ""},
	} {
		second, client, pin := p.Twin(), p.Client(), p.Pin
		second.SetFile(rpc, []byte(c.answer))
		second.SetFile("get_blockchain_state", fmt.Appendf(nil, `{"blockchain_state":{"peak":{"height":%d}}}`, c.peak))
		client.CoinAPIs = append(client.CoinAPIs, second.URL)
		pin.Sources = []string{second.URL, p.URL} // the first mirror is empty
		got, err := client.Sync(t.Context(), pin, nil, time.Now())
		if c.want != "" {
			if err != nil || got.Anchor.Coin.String() != c.want {
				t.Errorf("a second endpoint that %s: %+v, %v", c.name, got, err)
			}
			continue
		}
		pin.ChainCheck = catalog.ChainWarn
		if warned := must(client.Sync(t.Context(), pin, nil, time.Now())); !errors.Is(err, catalog.ErrUnanchored) || warned.ChainErr == nil || warned.Anchor != nil {
			t.Errorf("a second endpoint that %s: strict %v, warn %v", c.name, err, warned.ChainErr)
		}
	}

	proof := p.File("chain-proof.json")
	p.Publish(note("by someone with the key but not the wallet"))
	p.SetFile("chain-proof.json", proof)
	p.SetFile(rpc, []byte(record))
	if _, err := p.Client().Sync(t.Context(), p.Pin, nil, time.Now()); !errors.Is(err, catalog.ErrUnanchored) {
		t.Errorf("a head ahead of the chain: %v", err)
	}
}

func TestPagedManifest(t *testing.T) {
	p, repo, key := tt.NewPublisher(t, "test"), catalog.Repo{Type: "model", ID: "org/big"}, tt.ManifestKey("org/big")
	entries := tt.Model(repo.ID, "mit", map[string]string{"a": "1", "b": "22"})
	manifest := entries[key].(tt.Doc)
	for i, file := range manifest["files"].([]tt.Doc) {
		entries[fmt.Sprintf("%s/files/%06d", key, i)] = tt.Doc{"schema": "ts.filepage/1", "page": i, "files": []tt.Doc{file}}
	}
	manifest["files"], manifest["file_pages"] = []tt.Doc{}, 2
	p.Publish(entries)
	if m := must(p.Catalog().Manifest(repo, tt.Commit)); len(m.Files) != 2 || m.Files[1].Size != 2 {
		t.Errorf("%+v", m)
	}
	p.Publish(tt.Doc{key + "/files/000001": nil})
	if _, err := p.Catalog().Manifest(repo, tt.Commit); !errors.Is(err, catalog.ErrInvalid) {
		t.Errorf("a page is missing: %v", err)
	}
}

func TestMarks(t *testing.T) {
	for id, want := range map[string]catalog.Mark{
		"Apache-2.0": "allowed", "llama3.1": "restricted", "cc-by-nc-sa-4.0": "forbidden", "intel-research": "forbidden",
		"mrl": "forbidden", "custom_nc": "forbidden", "ncsa": "unknown", "other": "unknown", "": "unknown",
	} {
		if got := (catalog.License{HFTag: new(" " + id)}).Mark(); got != want {
			t.Errorf("%q is %s, want %s", id, got, want)
		}
	}
}

func TestStockMinisignAgrees(t *testing.T) {
	program, dir := testenv.Program(t, "minisign"), t.TempDir()
	run := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("minisign %v: %v\n%s", args, err, out)
		}
	}
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	run("-G", "-W", "-p", "pub", "-s", "key")
	var private minisign.PrivateKey
	if err := private.UnmarshalText(read("key")); err != nil {
		t.Fatal(err)
	}
	data, sig, err := catalog.NewFollowList("list", nil, time.Now()).Sign(private, nil, time.Now())
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "list"), data, 0o600), os.WriteFile(filepath.Join(dir, "list.minisig"), sig, 0o600)); err != nil {
		t.Fatal(err)
	}
	run("-V", "-H", "-m", "list", "-p", "pub")

	comment := strings.TrimPrefix(strings.Split(string(sig), "\n")[2], "trusted comment: ")
	for _, mode := range []string{"-S", "-Sl"} { // prehashed, and legacy
		run(mode, "-m", "list", "-s", "key", "-t", comment)
		must(catalog.VerifyFollowList(data, read("list.minisig"), must(catalog.ParseKey(string(read("pub"))))))
	}
}

func BenchmarkSync5000Entries(b *testing.B) {
	p, entries := tt.NewPublisher(b, "test"), tt.Doc{}
	for i := range 2500 {
		maps.Copy(entries, tt.Model(fmt.Sprint("org/model", i), "mit", map[string]string{"a": "1", "b": "2", "c": "3"}))
	}
	p.Publish(entries)
	for b.Loop() {
		p.Catalog()
	}
}
