// Package markettest runs `llm-verify serve` as a process and calls its API, for tests and measurements.
package markettest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
)

// Build builds the command in a directory, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "llm-verify")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/llmverify/llm-verify/cmd/llm-verify").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, out)
	}
	return path, nil
}

// A Process is a running service. Its client has a token only if the service printed its first.
type Process struct {
	Client
	*exec.Cmd
}

// Start runs `serve` in a directory, and waits until it listens. Its log is added to the file "log" there.
func Start(ctx context.Context, binary, dir string, env []string, flags ...string) (*Process, error) {
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{Cmd: exec.CommandContext(ctx, binary, append([]string{"serve", "--lang", "en", "--listen", "127.0.0.1:0"}, flags...)...)}
	p.Dir, p.Env, p.Stderr = dir, append(os.Environ(), env...), log
	out, err := p.StdoutPipe()
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		label, value, _ := strings.Cut(lines.Text(), ": ")
		if label == "Console" {
			p.URL = strings.TrimSuffix(value, "/")
			return p, nil
		}
		p.Token = value
	}
	err = p.Wait()
	said, _ := os.ReadFile(log.Name())
	return nil, fmt.Errorf("serve ended: %w\n%s", err, said[max(0, len(said)-2000):])
}

// Kill ends the process with SIGKILL.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have ended already
	_ = p.Wait()
}

// A Client calls the API.
type Client struct{ URL, Token string }

// A StatusError is an answer that is not a success.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Status, e.Body) }

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: 2 * time.Minute}

// Do calls a route, such as "GET /v1/lanes", and returns the status. In is sent
// as it is if it is a []byte, and out is filled as it is if it is a *[]byte. Either may be nil.
func (c Client) Do(ctx context.Context, route string, in, out any) (status int, err error) {
	body, raw := in.([]byte)
	if !raw && in != nil {
		if body, err = json.Marshal(in); err != nil {
			return 0, err
		}
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	if request.Header.Set("Content-Type", "application/json"); c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return 0, err
	}
	switch whole, raw := out.(*[]byte); {
	case response.StatusCode/100 != 2:
		err = &StatusError{response.StatusCode, string(body)}
	case raw:
		*whole = body
	case out != nil:
		err = json.Unmarshal(body, out)
	}
	return response.StatusCode, err
}

// Call is Do for a reply of one type.
func Call[T any](ctx context.Context, c Client, route string, in any) (out T, err error) {
	if _, err = c.Do(ctx, route, in, &out); err != nil {
		err = fmt.Errorf("%s: %w", route, err)
	}
	return out, err
}

// List reads every page of a list. The path may have a query.
func List[T any](ctx context.Context, c Client, path string) (all []*T, err error) {
	path += map[bool]string{false: "?", true: "&"}[strings.Contains(path, "?")] + "limit=500&after="
	for after := ""; ; {
		page, err := Call[market.Page[T]](ctx, c, "GET "+path+url.QueryEscape(after), nil)
		if all, after = append(all, page.Items...), page.Next; err != nil || after == "" {
			return all, err
		}
	}
}

// Replay judges a run's report again with the command, and returns an error unless the verdict is the stored one.
func (p *Process) Replay(ctx context.Context, run string) error {
	report, err := Call[[]byte](ctx, p.Client, "GET /v1/runs/"+run+"/report", nil)
	path := filepath.Join(p.Dir, run+".json")
	if err := errors.Join(err, os.WriteFile(path, report, 0o600)); err != nil {
		return err
	}
	replay := exec.CommandContext(ctx, p.Path, "replay", "--lang", "en", path)
	replay.Dir = p.Dir
	if out, _ := replay.CombinedOutput(); !bytes.Contains(out, []byte("the same as the stored one")) { // its exit code is the verdict's
		return fmt.Errorf("replay of %s:\n%s", run, out)
	}
	return nil
}

// Sale returns a sale with a prompt of about 400 tokens, and a reply of about 100.
func Sale(id, lane string) market.Sale {
	const sentence = "The harbour master counted the boats twice before the storm came. "
	return market.Sale{
		ID: id, Lane: lane,
		Request: fmt.Appendf(nil, `{"model":"gpt-4.1","max_tokens":200,"messages":[{"role":"user","content":"%s %s"}]}`, id, strings.Repeat(sentence, 32)),
		Response: fmt.Appendf(nil, `{"id":"chatcmpl-1","object":"chat.completion","model":"gpt-4.1","choices":[{"index":0,"message":{"role":"assistant","content":"%s"},`+
			`"finish_reason":"stop"}],"usage":{"prompt_tokens":400,"completion_tokens":96,"total_tokens":496}}`, strings.Repeat(sentence, 8)),
	}
}
