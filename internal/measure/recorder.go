package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/wire"
)

// A host is a real model, asked in the Chat dialect.
type host struct {
	address func() (string, error)
	model   string
	// system is put before every system prompt.
	system string
	// busy lets requests overlap. Otherwise they go one at a time.
	busy bool
}

// An archive keeps real replies on disk, so that each is paid for once however many runs use it.
type archive struct {
	dir   string
	hosts map[string]host

	flights singleflight.Group
	turn    sync.Mutex
}

// pool is how many replies are kept to a request that samples. A run draws from them without
// replacement. Runs share the replies to a request with a limit over pooledLimit, which are slow to make.
const pool, pooledLimit = 80, 256

// A recorder is one run's view of an archive. The model that a request names picks the host.
type recorder struct {
	*archive
	seed uint64
	// fresh gives the run replies of its own, which no other draws from.
	fresh bool

	mu     sync.Mutex
	copies map[string]int
}

func (a *archive) recorder(seed uint64) *recorder {
	return &recorder{archive: a, seed: seed, copies: map[string]int{}}
}

func (r *recorder) RoundTrip(in *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(in.Body)
	if err != nil {
		return nil, err
	}
	asked, err := wire.DecodeRequest(wire.Chat, body)
	if err != nil {
		return nil, err
	}
	status, kind := http.StatusOK, "application/json"
	body, err = r.reply(in, *asked)
	if refused, ok := errors.AsType[*refusal](err); ok {
		status, body = refused.status, refused.body
	} else if err != nil {
		return nil, err
	} else {
		reply := wire.ParseReply(wire.Chat, status, body)
		if !asked.Logprobs {
			reply.Logprobs = nil
		}
		if body, err = wire.EncodeReply(wire.Chat, reply); asked.Stream {
			body, kind = wire.EncodeStream(wire.Chat, reply), "text/event-stream"
		}
		if err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {kind}}, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// reasoningRoom is what a run adds to each limit for a model sold as one that reasons.
// It is taken off again, since a small model that loops would fill it for many minutes.
const reasoningRoom = 4096

// ownLimit ends a reply to a request that has no limit, for the same reason.
const ownLimit = 480

// reply records a request unstreamed and, at temperature 0, with log probabilities: neither changes its text.
func (r *recorder) reply(in *http.Request, request wire.Request) ([]byte, error) {
	name, greedy := request.Model, request.Temperature != nil && *request.Temperature == 0
	h := r.hosts[name]
	request.Model, request.Stream, request.StreamUsage, request.System = h.model, false, false, h.system+request.System
	if request.MaxTokens > reasoningRoom {
		request.MaxTokens -= reasoningRoom
	}
	request.MaxTokens = cmp.Or(request.MaxTokens, ownLimit)
	if request.Logprobs, request.TopLogprobs = false, 0; greedy {
		request.Logprobs, request.TopLogprobs = true, 5
	}
	body, err := wire.EncodeRequest(wire.Chat, &request)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%s-%x", name, sha256.Sum256(body))[:len(name)+21]
	r.mu.Lock()
	n := r.copies[key]
	r.copies[key]++
	r.mu.Unlock()
	switch {
	case r.fresh:
		key += "-own"
	case !greedy && n < pool && request.MaxTokens <= pooledLimit:
		n = generator.Rand(r.seed, key).Perm(pool)[n]
	}
	path := filepath.Join(r.dir, fmt.Sprintf("%s-%d.json", key, n))
	reply, err, _ := r.flights.Do(path, func() (any, error) {
		reply, err := os.ReadFile(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return reply, err
		}
		address, err := h.address()
		if err != nil {
			return reply, err
		}
		if !h.busy {
			r.turn.Lock()
			defer r.turn.Unlock()
		}
		if reply, err = post(in.Context(), address+"/v1/chat/completions", body); err != nil {
			return reply, err
		}
		return reply, os.WriteFile(path, reply, 0o644)
	})
	return reply.([]byte), err
}
