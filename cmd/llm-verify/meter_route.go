package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/llmverify/llm-verify/wire"
)

// countingRoute returns a function that asks a vendor to count a request.
// Its errors hold nothing that the vendor sent, which may echo the key.
func countingRoute(address, key string, d wire.Dialect) func(context.Context, *wire.Request) (int64, error) {
	client := &http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, r *wire.Request) (int64, error) {
		endpoint, err := wire.ParseEndpoint(address, d)
		if err != nil {
			return 0, err
		}
		body, err := wire.EncodeCountRequest(d, r)
		if err != nil {
			return 0, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.URL(wire.CountTokens, r.Model, false), bytes.NewReader(body))
		if err != nil {
			return 0, errors.New("the address is not a URL")
		}
		request.Header.Set("Content-Type", "application/json")
		if endpoint.Authorize(request.Header, key); d == wire.Anthropic {
			request.Header.Set("Anthropic-Version", wire.AnthropicVersion)
		}
		response, err := client.Do(request)
		if err != nil {
			if failed, ok := errors.AsType[*url.Error](err); ok {
				err = failed.Err // without the address, whose query may hold a key
			}
			return 0, err
		}
		defer response.Body.Close()
		if body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20)); err != nil {
			return 0, err
		}
		n, ok := wire.ParseCount(body)
		if response.StatusCode != http.StatusOK || !ok {
			return 0, fmt.Errorf("%s answered %d with no count", endpoint.Host(), response.StatusCode)
		}
		return n, nil
	}
}
