package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aead.dev/minisign"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/challenge"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func tsMust[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestTensorseedScripts gives each script a seller, its catalog, a second
// catalog, a saved response and a minisign key.
func TestTensorseedScripts(t *testing.T) {
	runScripts(t, "tensorseed", func(env *testscript.Env) error {
		engine, other := tt.Engine(t, "honest"), tt.NewPublisher(t, "other")
		s := tt.NewSeller(t, engine)
		coins := tt.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			var coin struct{ Name string }
			_ = json.NewDecoder(r.Body).Decode(&coin)
			for _, p := range []*tt.Publisher{s.Publisher, other} {
				if bytes.Contains(p.File("chain-proof.json"), []byte(coin.Name[2:])) {
					_, _ = w.Write(p.File(r.URL.Path[1:]))
				}
			}
		})
		config := strings.Replace(s.Publisher.Config(), `["`+s.Publisher.URL, `["`+coins, 1)
		public, private, err := minisign.GenerateKey(nil)
		tsSaveResponse(t, s, `{}`)
		for name, value := range map[string]string{
			"LLM_VERIFY_TENSORSEED_CONFIG": s.Write("config.toml", []byte(config)),
			"SELLER":                       s.URL, "DIR": s.Dir, "ENGINE": engine, "CHEAP": tt.Engine(t, "cheap"),
			"OTHER": other.URL, "OTHER_KEY": other.Pin.Key.String(), "OTHER_STORE": other.Pin.StoreID,
			"LIST_KEY": public.String(), "LIST_SECRET": s.Write("list.key", tsMust(private.MarshalText())),
		} {
			env.Setenv(name, value)
		}
		return err
	})
}

// tsSaveResponse saves a signed response as curl does, in h.txt and b.json.
func tsSaveResponse(t *testing.T, s *tt.Seller, request string) {
	resp := tsMust(evidence.Over(nil)(t.Context(), evidence.Request{
		Method: http.MethodPost, URL: s.URL + "/chat/completions", Header: http.Header{tensorseed.HeaderRequestID: {"id-1"}}, Body: []byte(request),
	}))
	dump := bytes.NewBufferString("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n")
	s.Write("h.txt", tsMust(dump, resp.Header.Write(dump)).Bytes())
	s.Write("b.json", resp.Body)
}

// A tsShell runs tensorseed commands in this process, with one config file.
type tsShell struct {
	*testing.T
	config string
}

func tsNewShell(t *testing.T, config string) tsShell {
	path := filepath.Join(t.TempDir(), "config.toml")
	return tsShell{t, tsMust(path, os.WriteFile(path, []byte(config), 0o600))}
}

func (sh tsShell) run(code int, args ...string) string {
	sh.Helper()
	var out, errs strings.Builder
	if got := execute(sh.Context(), slices.Concat([]string{"tensorseed", "--config", sh.config}, args), &console{out: &out, err: &errs}); got != code {
		sh.Errorf("%v: exit code %d, want %d\n%s%s", args, got, code, &out, &errs)
	}
	return out.String()
}

// serve runs sign-responses until the test ends, and returns its base URL.
func (sh tsShell) serve(args ...string) string {
	ctx, stop := context.WithCancel(context.Background())
	r, w := io.Pipe()
	done := make(chan int)
	go func() {
		done <- execute(ctx, append([]string{"tensorseed", "sign-responses", "--listen", "127.0.0.1:0"}, args...), &console{out: w, err: w})
	}()
	sh.Cleanup(func() {
		if stop(); <-done != 0 {
			sh.Error("sign-responses did not stop cleanly")
		}
	})
	line := tsMust(bufio.NewReader(r).ReadString('\n'))
	if r.Close(); !strings.HasPrefix(line, "signing on ") {
		sh.Fatal(line)
	}
	return strings.Fields(line)[2]
}

func TestTensorseedOfficialCatalog(t *testing.T) {
	host := tt.Serve(t, http.FileServer(http.Dir(testenv.Data(t, "vectors/tensorseed/upstream/catalog-rev3"))).ServeHTTP)
	sh := tsNewShell(t, fmt.Sprintf("[catalog]\nchain_check = 'off'\n[file]\nbase_url = %q\n[chia]\ncoin_api_urls = [%[1]q]\n", host))
	if out := sh.run(0, "catalog", "info", "--at", "2026-11-14T00:00:00Z"); !strings.Contains(out, "root:      8aab1cf5") || !strings.Contains(out, "published by: Tuned Chaos") {
		t.Error(out)
	}
	sh.run(2, "catalog", "info", "--at", "2026-12-01T00:00:00Z")
}

func TestTensorseedChainMismatch(t *testing.T) {
	p := tt.NewPublisher(t, "test")
	sh := tsNewShell(t, p.Config())
	p.SetFile("get_coin_record_by_name", []byte(`{"success":true,"coin_record":null}`))
	sh.run(1, "catalog", "chain-status")
	sh.run(2, "catalog", "info")
	p.SetFile("get_coin_record_by_name", nil)
	sh.run(2, "catalog", "chain-status")
}

// TestTensorseedRevocationTable has a case for each row of the table in section 4.8 of the guide.
func TestTensorseedRevocationTable(t *testing.T) {
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	revoke := func(at time.Time, reason string, edit func(*tensorseed.Revocation)) func(*tt.Seller) {
		return func(s *tt.Seller) {
			r := s.Revocation(at, reason)
			edit(&r)
			s.Revoke(r)
		}
	}
	asIs := func(*tensorseed.Revocation) {}
	for _, c := range []struct {
		name                          string
		arrange                       func(*tt.Seller)
		check, standing, label        string
		ignored                       int
		claim, endpoint, verification int // exit codes
	}{
		{"in the past", revoke(past, "stopped", asIs), "fail", "revoked", "claim_revoked", 0, 1, 1, 1},
		{"in the future", revoke(future, "superseded", asIs), "warn", "pending", "", 0, 0, 0, 0},
		{"key compromised", revoke(future, "key_compromised", asIs), "fail", "revoked", "claim_revoked", 0, 1, 1, 1},
		{"bad signature", revoke(past, "stopped", func(r *tensorseed.Revocation) { r.Reason = "other" }), "warn", "not_revoked", "", 1, 0, 0, 0},
		{"another claim", revoke(past, "stopped", func(r *tensorseed.Revocation) { r.ClaimSHA256 = "00" }), "pass", "not_revoked", "", 0, 0, 0, 0},
		{"no list", func(*tt.Seller) {}, "pass", "no_list", "", 0, 0, 0, 0},
		{"unreadable", func(s *tt.Seller) { s.Write("revocations.json", []byte("{")) }, "warn", "unreadable", "", 0, 2, 2, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := tt.NewSeller(t, tt.Engine(t, "honest"))
			sh, in := tsNewShell(t, s.Publisher.Config()), func(name string) string { return filepath.Join(s.Dir, name) }
			sh.run(0, "reference-logprobs", s.Dir, "--repo", tt.Repo, "--endpoint", s.URL, "--count", "4", "--samples", "1", "-o", in("set"))
			tsSaveResponse(t, s, `{"stream":true}`)
			c.arrange(s)

			var claim struct {
				Checks []struct{ Name, Status string }
			}
			var endpoint challenge.Report
			var response tsResponseResult
			commands := [][]string{
				{"check-claim", s.URL, "--json"}, {"check-endpoint", s.URL, "-r", in("set"), "--json"},
				{"verify-response", "--claim", s.URL, "--headers", in("h.txt"), "--body", in("b.json"), "--json"},
			}
			for i, doc := range []any{&claim, &endpoint, &response} {
				_ = json.Unmarshal([]byte(sh.run([]int{c.claim, c.endpoint, c.verification}[i], commands[i]...)), doc)
				sh.run(0, append(commands[i], "--no-revocations")...)
				sh.run(2, append(commands[i], "--revocations", in("missing"))...)
			}
			if !slices.Contains(claim.Checks, struct{ Name, Status string }{"revocation", c.check}) || string(response.Error) != c.label ||
				string(endpoint.Revocation.Status) != c.standing || endpoint.Revocation.Ignored != c.ignored {
				t.Errorf("%+v\n%+v\n%+v", claim, endpoint.Revocation, response)
			}
		})
	}
}

func TestTensorseedEndpointExitCodes(t *testing.T) {
	engine := tt.Engine(t, "honest")
	s := tt.NewSeller(t, engine)
	sh, set := tsNewShell(t, s.Publisher.Config()), filepath.Join(s.Dir, "set")
	sh.run(0, "reference-logprobs", s.Dir, "--repo", tt.Repo, "--endpoint", engine, "--count", "4", "-o", set)
	answer := func(body string) string {
		return tt.Relay(t, engine, func(http.Header, []byte) []byte { return []byte(body) })
	}
	for want, c := range map[string]struct {
		url  string
		code int
	}{
		"verdict: unsupported":  {answer(`{"choices":[{}]}`), 2},
		"verdict: inconclusive": {answer(`<html>`), 2},
		"4 absent":              {tt.NewSeller(t, engine, tt.Rewrite(tt.Unsign)).URL, 1},
		"4 invalid":             {tt.NewSeller(t, engine, tt.Rewrite(func(_ http.Header, b []byte) []byte { return append(b, ' ') })).URL, 1},
	} {
		if out := sh.run(c.code, "check-endpoint", c.url, "-r", set, "--repeats", "2"); !strings.Contains(out, want) {
			t.Errorf("want %q in\n%s", want, out)
		}
	}
}

// TestTensorseedSellerWithEthers takes a seller from claim to revocation, with ethers as its wallet.
func TestTensorseedSellerWithEthers(t *testing.T) {
	node := testenv.Program(t, "node")
	if exec.CommandContext(t.Context(), node, "-e", "require('ethers')").Run() != nil {
		testenv.Missing(t, "needs ethers 6 on NODE_PATH")
	}
	ethers := func(expression, text string) string {
		program := "const e = require('ethers'), w = new e.Wallet(e.id('test')), text = process.argv[1]; process.stdout.write(" + expression + ")"
		return string(tsMust(exec.CommandContext(t.Context(), node, "-e", program, text).Output()))
	}
	engine := tt.Engine(t, "honest")
	s := tt.NewSeller(t, engine)
	if got := ethers("e.verifyMessage(text, '"+s.Claim.Sig.Value+"')", s.Claim.WalletMessage()); !strings.EqualFold(got, s.Claim.SellerWallet) {
		t.Errorf("ethers recovers %s from our signature", got)
	}

	sh, dir, wallet := tsNewShell(t, s.Publisher.Config()), t.TempDir(), ethers("w.address", "")
	claim := filepath.Join(dir, "claim.json")
	files := []string{"--claim", claim, "--key", filepath.Join(dir, "key")}
	write := append([]string{"claim-serving", s.Dir, "--repo", tt.Repo, "--wallet", wallet, "--public-base-url", "https://llm.example.com/v1"}, files...)
	_, message, _ := strings.Cut(sh.run(0, write...), "--wallet-sig:\n")
	sh.run(0, "claim-serving", "--claim", claim, "--wallet-sig", ethers("w.signMessageSync(text)", strings.TrimSpace(message)))
	sh.run(0, write...) // the same settings keep the signature
	sh.run(0, "check-claim", claim, "--require-wallet-sig", "--expect-wallet", wallet)
	sh.run(1, "check-claim", sh.serve(append(files, "--upstream", engine)...)) // served by another host

	revoke := []string{"revoke-claim", "--claim", claim, "--revoked-at", "2020-01-01T00:00:00Z"}
	sh.run(0, append(revoke, "--wallet-sig", ethers("w.signMessageSync(text)", sh.run(0, append(revoke, "--print-message")...)))...)
	if out := sh.run(1, "check-claim", claim, "--revocations", filepath.Join(dir, "revocations.json")); !strings.Contains(out, "signed by wallet") {
		t.Error(out)
	}
}
