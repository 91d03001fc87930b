// Package tensorseedtest runs a catalog publisher and a seller on loopback, for
// tests of code that checks them.
package tensorseedtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"aead.dev/minisign"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/chia"
)

// A Doc is a JSON object. With plain text in it, encoding/json writes it canonically.
type Doc = map[string]any

// Commit is the revision of every model that a [Publisher] lists.
const Commit = "0123456789abcdef0123456789abcdef01234567"

// A Publisher serves a signed, anchored catalog, and the coin endpoint that vouches for it.
type Publisher struct {
	Pin catalog.Pin
	URL string // of the catalog's host, and of the coin endpoint

	t        testing.TB
	key      minisign.PrivateKey
	files    sync.Map // path to bytes
	entries  map[string]Doc
	revision int
	root     string
}

// NewPublisher starts a catalog at revision 1. Its heads last a week from now.
func NewPublisher(t testing.TB, name string) *Publisher {
	public, private, err := minisign.GenerateKey(nil)
	check(t, err)
	key, err := catalog.ParseKey(public.String())
	check(t, err)
	p := start(t, catalog.Pin{Name: name, Key: key, StoreID: sum(name), ChainCheck: catalog.ChainStrict}, private)
	p.Publish(Doc{"ts/v1/catalog": Doc{"schema": "ts.catalog/1", "publisher": Doc{"display_name": "Test publisher"}}})
	return p
}

// Twin returns another host with the same key and no revisions yet.
func (p *Publisher) Twin() *Publisher { return start(p.t, p.Pin, p.key) }

func start(t testing.TB, pin catalog.Pin, key minisign.PrivateKey) *Publisher {
	p := &Publisher{Pin: pin, t: t, key: key, entries: map[string]Doc{}, root: strings.Repeat("0", 64)}
	p.URL = Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if data := p.File(strings.TrimPrefix(r.URL.Path[1:], pin.Name+"/")); data != nil {
			_, _ = w.Write(data)
		} else {
			http.NotFound(w, r)
		}
	})
	p.Pin.Sources = []string{p.URL}
	return p
}

// Serve runs handler until the test ends, and returns its address.
func Serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// File returns what is served at a path below the catalog, or as the answer to a coin RPC.
func (p *Publisher) File(path string) []byte {
	stored, _ := p.files.Load(path)
	data, _ := stored.([]byte)
	return data
}

// SetFile changes what is served. Nil gives a 404.
func (p *Publisher) SetFile(path string, data []byte) { p.files.Store(path, data) }

// Client returns a client that asks this publisher's coin endpoint.
func (p *Publisher) Client() catalog.Client {
	return catalog.Client{Fetch: evidence.Over(nil), CoinAPIs: []string{p.URL}, GraceBlocks: catalog.DefaultGraceBlocks}
}

// Catalog syncs from nothing.
func (p *Publisher) Catalog() *catalog.Catalog {
	c, err := p.Client().Sync(p.t.Context(), p.Pin, nil, time.Now())
	check(p.t, err)
	return c
}

// Config returns a config file that pins this catalog alone, with its state in a new directory.
func (p *Publisher) Config() string {
	return fmt.Sprintf("[catalog]\nbackend = \"file\"\nname = %q\npublisher_pubkey = %q\nchain_check = \"strict\"\n\n"+
		"[file]\nbase_url = %q\nstate_dir = %q\n\n[chia]\ncatalog_store_id = %q\ncoin_api_urls = [%q]\n",
		p.Pin.Name, p.Pin.Key, p.URL, p.t.TempDir(), p.Pin.StoreID, p.URL)
}

// Publish makes a revision that sets the given entries, and deletes those that are nil.
func (p *Publisher) Publish(changes Doc) {
	ops := []Doc{}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if changes[key] == nil {
			delete(p.entries, key)
			ops = append(ops, Doc{"op": "delete", "key": key})
		} else {
			p.entries[key] = p.entry(key, changes[key])
			ops = append(ops, Doc{"op": "upsert", "entry": p.entries[key]})
		}
	}
	leaves := [][]string{}
	for _, key := range slices.Sorted(maps.Keys(p.entries)) {
		leaves = append(leaves, []string{key, sum(encode(p.entries[key]))})
	}
	p.revision++
	name, state, prev := p.Pin.Name, sum(encode(leaves)), p.root
	p.root = sum(encode(Doc{"schema": "ts.fileroot/1", "catalog": name, "revision": p.revision, "prev_root": prev, "state_hash": state}))
	write := func(kind, path string, doc Doc) {
		maps.Copy(doc, Doc{"schema": "ts.file" + kind + "/1", "catalog": name, "revision": p.revision, "prev_root": prev, "root": p.root})
		comment := fmt.Sprintf("ts.file/1 kind=%s catalog=%s rev=%d root=%s", kind, name, p.revision, p.root)
		p.SetFile(path, []byte(encode(doc)))
		p.SetFile(path+".minisig", []byte(p.Sign(encode(doc), comment)))
	}
	write("delta", fmt.Sprintf("deltas/%010d.json", p.revision), Doc{"state_hash": state, "ops": ops})
	write("head", "head.json", Doc{"expires_unix": time.Now().AddDate(0, 0, 7).Unix(), "snapshot": nil})
	p.anchor()
}

func (p *Publisher) anchor() {
	const key = "ts/v1/file-head"
	entry := p.entry(key, Doc{"schema": "ts.fileanchor/1", "catalog": p.Pin.Name, "revision": p.revision, "root": p.root})
	store, err := chia.ParseHash(p.Pin.StoreID)
	check(p.t, err)
	node := chia.Leaf([]byte(key), []byte(encode(entry)))
	coin := chia.Coin{Puzzle: chia.StorePuzzle(store, node, chia.Hash{}), Amount: 1}
	p.SetFile("chain-proof.json", []byte(encode(Doc{
		"schema": "ts.chainproof/1", "store_id": store, "coin_id": coin.ID(), "inner_puzzle_hash": chia.Hash{},
		"node_hash": node, "layers": []Doc{}, "entry": entry,
	})))
	p.SetFile("get_coin_record_by_name", []byte(encode(Doc{
		"success": true, "coin_record": Doc{"coin": coin, "confirmed_block_index": 100, "spent": false, "spent_block_index": 0},
	})))
}

// Sign returns a .minisig text by the publisher's key.
func (p *Publisher) Sign(message, comment string) string {
	r := minisign.NewReader(strings.NewReader(message))
	_, _ = io.Copy(io.Discard, r)
	return string(r.SignWithComments(p.key, comment, "test"))
}

func (p *Publisher) entry(key string, doc any) Doc {
	value := encode(doc)
	comment := fmt.Sprintf("ts.entry/1 catalog=%s key=%s sha256=%s", p.Pin.Name, key, sum(value))
	return Doc{"schema": "ts.signed/1", "key": key, "value": value, "sig": p.Sign(value, comment)}
}

// ManifestKey returns the key of a model's manifest.
func ManifestKey(repo string) string { return "ts/v1/repo/model/" + repo + "/rev/" + Commit }

// Model returns the entries that list a model with the given file contents.
func Model(repo, license string, contents map[string]string) Doc {
	files, size := []Doc{}, 0
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, Doc{"path": path, "size": len(contents[path]), "sha256": sum(contents[path])})
		size += len(contents[path])
	}
	return Doc{
		"ts/v1/repo/model/" + repo + "/latest": Doc{"schema": "ts.latest/1", "commit": Commit},
		ManifestKey(repo): Doc{
			"schema": "ts.manifest/1", "repo": Doc{"type": "model", "id": repo}, "hf_commit": Commit,
			"license": Doc{"spdx": license, "class": "open"}, "files": files, "totals": Doc{"files": len(files), "bytes": size},
		},
	}
}

func encode(v any) string {
	data, _ := json.Marshal(v) // documents hold only strings, numbers and lists
	return string(data)
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
