package trust

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t *testing.T, text string) *Config {
	path := filepath.Join(t.TempDir(), "config.toml")
	return must(Load(must(path, os.WriteFile(path, []byte(text), 0o600))))
}

func TestParse(t *testing.T) {
	if c := must(parse("c.toml", []byte("\uFEFF[torrent]\r\nmax-peers = 1\r\n[catalog]\r\nbackend = 'File'\r\ncache = 1\r\n"))); !reflect.DeepEqual(c.Default, catalog.Official()) || c.MaxSkew != 300*time.Second {
		t.Errorf("%+v", c)
	}
	other := tt.NewPublisher(t, "other").Pin.Key
	for text, want := range map[string]string{
		"[catalog]\nname = 'mine'":                             "publisher_pubkey is missing",
		"[catalog]\nchain_check = 'strcit'":                    "not off, warn or strict",
		"[catalog]\nchain-check = 'off'":                       "line 2: write catalog.chain-check with _",
		"[[follow-lists]]\nname = 'a'":                         "with _ in place of -",
		"[verify]\nmax_skew_secs = '5'":                        "line 2: this key does not take a value of type string",
		"# caf\xe9":                                            "not UTF-8",
		"[catalog]\nbackend = 'chia'":                          "only file catalogs",
		"\n[catalog]\npublisher_pubkey = 'RW'":                 "line 3",
		"[verify]\nmax_skew_secs = 0":                          "1 to 604800",
		fmt.Sprintf("[catalog]\npublisher_pubkey = %q", other): "base_url",
		fmt.Sprintf("[[catalogs]]\nname = 'tensorseed'\nbase_url = 'http://a'\npublisher_pubkey = %q", other): "two keys",
	} {
		if _, err := parse("c.toml", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestStateOutlivesTheProcess(t *testing.T) {
	p := tt.NewPublisher(t, "test")
	p.Publish(tt.Doc{})
	c := load(t, p.Config())
	must(c.Sync(t.Context(), "", time.Now()))

	older := p.Twin()
	older.Publish(tt.Doc{})
	c = must(parse(c.Path, []byte(strings.ReplaceAll(string(c.text), p.URL, older.URL))))
	if _, err := c.Sync(t.Context(), "test", time.Now()); !errors.Is(err, catalog.ErrRollback) || must(c.Stored("")).Revision != 2 {
		t.Error(err)
	}
}

func TestSaveKeepsTheRestOfTheFile(t *testing.T) {
	p := tt.NewPublisher(t, "a")
	const head, tail = "# mine\n[verify]\nmax_skew_secs = 5 # short\n", "# seeding\n[torrent]\nport = 1\n"
	c := load(t, fmt.Sprintf("%s[[catalogs]]\nname = 'a'\npublisher_pubkey = %q\nbase_url = %q\n%s", head, p.Pin.Key, p.URL, tail))
	must(c.Sync(t.Context(), "a", time.Now()))
	stale := must(Load(c.Path))
	if err := errors.Join(c.Remove("a"), c.Add(Subscription{Name: "b", Key: p.Pin.Key, BaseURL: p.URL, Label: "it's \"b\"\n[x]"}), c.Save(t.Context())); err != nil {
		t.Fatal(err)
	}
	if text := string(must(os.ReadFile(c.Path))); !strings.HasPrefix(text, head+tail+"\n[[catalogs]]\nname = 'b'") {
		t.Error(text)
	}
	if _, err := os.Stat(c.statePath("a")); err == nil || stale.Save(t.Context()) == nil || must(os.Stat(c.Path)).Mode().Perm() != 0o600 {
		t.Error("the removed catalog's state stayed, a stale copy was saved, or the file's mode changed")
	}
}

func TestFollow(t *testing.T) {
	one, two := tt.NewPublisher(t, "one").Pin.Key, tt.NewPublisher(t, "two").Pin.Key
	c := load(t, "")
	follow := func(rev uint64, allow bool, catalogs ...catalog.Followed) string {
		changes, err := c.Follow(&catalog.FollowList{Name: "list", Rev: rev, SHA256: fmt.Sprint(len(catalogs)), Catalogs: catalogs}, "http://l", one, allow)
		if err == nil {
			c = must(Load(must(c.Path, c.Save(t.Context()))))
		}
		return fmt.Sprint(changes, err)
	}
	entry := func(name string, key catalog.Key) catalog.Followed {
		return catalog.Followed{Name: name, Key: key, BaseURL: "http://a"}
	}
	expect := func(got string, want ...string) {
		t.Helper()
		for _, w := range want {
			if !strings.Contains(got, w) {
				t.Errorf("%q lacks %q", got, w)
			}
		}
	}
	expect(follow(2, false, entry("a", one), entry("b", one), entry("tensorseed", one)), "add      a", "conflict tensorseed")
	c.Subscriptions[0].Priority = 7
	expect(follow(1, false), "rollback")
	expect(follow(2, false), "fork")
	expect(follow(3, false, entry("a", two)), "--allow-key-change")
	expect(follow(3, true, entry("a", two)), "update   a", "remove   b")
	if len(c.Subscriptions) != 1 || c.Subscriptions[0].Priority != 7 || c.Subscriptions[0].Key != two || c.Default.Key == one {
		t.Errorf("%+v", c.Subscriptions)
	}
	if err := c.Unfollow("list"); err != nil || len(c.Pins()) != 1 {
		t.Error(err, c.Pins())
	}
}
