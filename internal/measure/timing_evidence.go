package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"aead.dev/minisign"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/evidence/seal/sealtest"
	"github.com/llmverify/llm-verify/evidence/tensorseed"
	tt "github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/sim"
)

// evidenceTimings run against publishers, sellers and nodes in this process.
var evidenceTimings = []timed{
	{"`receipt verify`", "events", 20, 100_000, func(b *bench, n int) (work, error) {
		const request = `{"model":"m","stream":true,"messages":[]}`
		router, reply := sealtest.New("timing").Wrap(streaming(n), ""), httptest.NewRecorder()
		router.ServeHTTP(reply, httptest.NewRequestWithContext(b.ctx, http.MethodPost, "/v1/chat/completions", strings.NewReader(request)))
		return b.command(0, "receipt", "verify", "reply", "--request", "request", "--router", b.serve(router)),
			errors.Join(b.write("reply", reply.Body.Bytes()), b.write("request", []byte(request)))
	}},
	{name: "`attest`", prepare: func(b *bench, _ int) (work, error) {
		lane, err := sim.New(sim.Config{Behaviours: []string{"antseed"}})
		if err != nil {
			return nil, err
		}
		url := b.serve(lane)
		peer, err := evidence.Over(nil).Get(b.ctx, evidence.Request{URL: url + "/simulated/peer-id"})
		if err != nil {
			return nil, err
		}
		return b.command(0, "attest", url, "--peer-id", string(peer.Body), "--tdx-policy", url+"/simulated/tdx-policy.json", "--require-verifier"), nil
	}},
	{"`weights digest`, four files", "MB", 4, 2000, func(b *bench, n int) (work, error) {
		args, shard, random := []string{"weights", "digest"}, make([]byte, n*1e6/4), rand.NewChaCha8([32]byte{})
		for i := range 4 {
			_, _ = random.Read(shard) // it cannot fail
			args = append(args, fmt.Sprint(i))
			if err := b.write(fmt.Sprint(i), shard); err != nil {
				return nil, err
			}
		}
		return b.command(0, args...), nil
	}},
	{"`weights check`", "peers", 2, 200, func(b *bench, n int) (work, error) {
		args := []string{"weights", "check", "--no-hub"}
		for i := range n + 1 {
			lane, err := sim.New(sim.Config{Seed: uint64(i), Tier: "large", Behaviours: []string{"weights"}})
			if err != nil {
				return nil, err
			}
			if i > 0 {
				args = append(args, "--peer")
			}
			args = append(args, b.serve(lane))
		}
		return b.command(0, args...), nil
	}},

	{"`tensorseed catalog info`, first sync", "models", 10, 5000, cataloguing(func(s *shop) (work, error) {
		info := s.do("catalog", "info")
		return func() (uint64, error) {
			if err := os.RemoveAll(s.state); err != nil {
				return 0, err
			}
			return info()
		}, nil
	})},
	{"`tensorseed catalog export`", "models", 10, 5000, cataloguing(func(s *shop) (work, error) { return s.do("catalog", "export", "--out", "-"), nil })},
	{"`tensorseed catalog chain-status`", "models", 10, 5000, cataloguing(func(s *shop) (work, error) { return s.do("catalog", "chain-status"), nil })},
	{"`tensorseed catalog add`, `list`, `remove`", "models", 10, 5000, cataloguing(func(s *shop) (work, error) {
		other := tt.NewPublisher(s, "other")
		return inTurn(s.do("catalog", "add", "--name", "other", "--publisher-pubkey", other.Pin.Key.String(), "--base-url", other.URL),
			s.do("catalog", "list"), s.do("catalog", "remove", "other")), nil
	})},
	{name: "`tensorseed catalog follow-list`, all five", prepare: cataloguing(func(s *shop) (work, error) {
		public, private, err := minisign.GenerateKey(nil)
		if err != nil {
			return nil, err
		}
		key, err := private.MarshalText()
		list := func(args ...string) work { return s.do(append([]string{"catalog", "follow-list"}, args...)...) }
		return inTurn(list("create", "--name", "mine", "--out", "list", "--force"), list("sign", "list", "--key", s.Write("list.key", key)),
			list("verify", "list", "--pubkey", public.String()), list("follow", "list", "--pubkey", public.String(), "--yes"), list("unfollow", "mine")), err
	})},
	{"`tensorseed check-claim`", "models", 10, 5000, cataloguing(func(s *shop) (work, error) { return s.do("check-claim", s.URL), nil })},
	{"`tensorseed claim-serving`, `revoke-claim`", "models", 10, 5000, cataloguing(func(s *shop) (work, error) {
		days := 0
		return func() (uint64, error) {
			days++ // so that each run has a new claim to revoke
			return inTurn(s.do("claim-serving", s.Dir, "--repo", tt.Repo, "--public-base-url", s.URL, "--expires-in", fmt.Sprint(days, "d")), s.do("revoke-claim"))()
		}, nil
	})},
	{"`tensorseed verify-response`", "events", 20, 100_000, func(b *bench, n int) (work, error) {
		s := b.shop(b.serve(streaming(n)), 0)
		resp, err := s.ask()
		if err != nil {
			return nil, err
		}
		headers := bytes.NewBufferString("HTTP/1.1 200 OK\r\n")
		err = resp.Header.Write(headers)
		return s.do("verify-response", "--claim", s.URL, "--headers", s.Write("headers", headers.Bytes()), "--body", s.Write("body", resp.Body)), err
	}},
	{"`tensorseed sign-responses`, one stream over HTTP", "events", 20, 100_000, func(b *bench, n int) (work, error) {
		s := b.shop(b.serve(streaming(n)), 0)
		return call(func() error { _, err := s.ask(); return err }), nil
	}},
	{"`tensorseed reference-logprobs`", "challenges", 32, 1000, challenging()},
	{"`tensorseed calibrate-reference`", "challenges", 32, 1000, challenging("calibrate-reference", "-o", "calibrated", "--force")},
	{"`tensorseed check-endpoint --sample 0`", "challenges", 32, 1000, challenging("check-endpoint", "--sample", "0")},
}

// streaming answers with so many events.
func streaming(events int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range events {
			fmt.Fprintf(w, `data: {"id":"gen-1","object":"chat.completion.chunk","model":"m","choices":[{"index":0,"delta":{"content":" word%d"}}]}`+"\n\n", i)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

func inTurn(steps ...work) work {
	return func() (peak uint64, err error) {
		for _, step := range steps {
			used, err := step()
			if peak = max(peak, used); err != nil {
				return 0, err
			}
		}
		return peak, nil
	}
}

// A shop is a Tensorseed seller on a bench. It is as much of a [testing.TB] as tensorseedtest uses.
type shop struct {
	testing.TB
	*tt.Seller
	b             *bench
	config, state string
}

func (s *shop) Helper()                  {}
func (s *shop) Fatal(args ...any)        { panic(fmt.Sprint(args...)) }
func (s *shop) Context() context.Context { return s.b.ctx }
func (s *shop) Cleanup(f func())         { s.b.cleanups = append(s.b.cleanups, f) }

func (s *shop) TempDir() string {
	dir, err := os.MkdirTemp(s.b.dir, "")
	if err != nil {
		s.Fatal(err)
	}
	s.state = dir // the config's is the last that is asked for
	return dir
}

// shop starts a seller whose catalog has so many further models. With no engine it has a simulated one.
func (b *bench) shop(engine string, models int) *shop {
	s := &shop{b: b}
	if engine == "" {
		engine = tt.Engine(s, "timing")
	}
	s.Seller = tt.NewSeller(s, engine)
	entries := tt.Doc{}
	for i := range models {
		files := map[string]string{}
		for j := range 8 {
			files[fmt.Sprintf("part-%d.gguf", j)] = fmt.Sprint(i, j)
		}
		maps.Copy(entries, tt.Model(fmt.Sprint("org/model-", i), "apache-2.0", files))
	}
	if models > 0 {
		s.Publisher.Publish(entries)
	}
	s.config = s.Write("config.toml", []byte(s.Publisher.Config()))
	return s
}

func (s *shop) do(args ...string) work {
	return s.b.command(0, slices.Concat([]string{"tensorseed", "--config", s.config}, args)...)
}

func (s *shop) ask() (*evidence.Response, error) {
	return evidence.Over(nil)(s.b.ctx, evidence.Request{
		Method: http.MethodPost, URL: s.URL + "/chat/completions", Header: http.Header{tensorseed.HeaderRequestID: {"timing"}}, Body: []byte(`{"stream":true}`), Limit: 64 << 20,
	})
}

// cataloguing times a command once the catalog has been synced.
func cataloguing(prepare func(*shop) (work, error)) func(*bench, int) (work, error) {
	return func(b *bench, n int) (work, error) {
		s := b.shop("", n)
		if _, err := s.do("catalog", "info")(); err != nil {
			return nil, err
		}
		return prepare(s)
	}
}

// challenging times a command on a recorded set, or with none the recording.
func challenging(args ...string) func(*bench, int) (work, error) {
	return func(b *bench, n int) (work, error) {
		s := b.shop("", 0)
		record := s.do("reference-logprobs", s.Dir, "--repo", tt.Repo, "--endpoint", s.URL, "--count", strconv.Itoa(n), "-o", "set", "--force")
		if len(args) == 0 {
			return record, nil
		}
		_, err := record()
		return s.do(append(slices.Clone(args), s.URL, "-r", "set")...), err
	}
}
