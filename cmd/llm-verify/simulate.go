package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/wire"
)

type simulateCmd struct {
	Behaviours []string `arg:"" optional:"" name:"behaviour" help:"NAME, NAME=VALUE or NAME=VALUE@SHARE. With none, the lane is honest."`

	List       bool          `help:"List the behaviours."`
	Port       uint16        `placeholder:"N" help:"The port on 127.0.0.1 (default: any free one)."`
	Model      string        `placeholder:"NAME" help:"The name sold (default: the upstream model, or gpt-4.1)."`
	Tier       string        `placeholder:"NAME" help:"The built-in model's ability: large, mid, small or tiny (default: that of the name sold)."`
	Key        string        `placeholder:"TEXT" help:"The key that clients must send (default: none)."`
	Seed       uint64        `placeholder:"N" help:"Fixes every random choice."`
	FirstToken time.Duration `default:"200ms" help:"The built-in model's wait before its first token."`
	PerToken   time.Duration `default:"5ms" help:"Its wait for each token."`
	Ledger     string        `placeholder:"FILE" help:"Write each charge to this new CSV file."`
	BuyerLog   string        `placeholder:"FILE" help:"Write what a buyer would record to this new CSV file."`

	Upstream         string `placeholder:"URL" help:"Be a proxy before this real server."`
	UpstreamModel    string `placeholder:"NAME" help:"The model to ask it for (default: the name sold)."`
	UpstreamProtocol string `placeholder:"NAME" help:"What it speaks (default: each request's protocol)."`
	UpstreamKeyEnv   string `placeholder:"NAME" help:"The variable that holds its key."`
	CheapModel       string `placeholder:"NAME" help:"What answers a diverted request: a model on the upstream, or a tier."`
}

func (c *simulateCmd) Run(ctx context.Context, con *console) error {
	if c.List {
		return listBehaviours(con.out)
	}
	config, err := c.config()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", c.Port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	defer listener.Close()
	for _, book := range []struct {
		path string
		to   *io.Writer
	}{{c.Ledger, &config.Ledger}, {c.BuyerLog, &config.BuyerLog}} {
		if book.path == "" {
			continue
		}
		file, err := os.OpenFile(book.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return fmt.Errorf("%w; name a new file", err)
		}
		defer file.Close()
		*book.to = file
	}
	lane, err := sim.New(config)
	if err != nil {
		return err
	}

	server := &http.Server{Handler: lane, ReadHeaderTimeout: 10 * time.Second}
	if c.Upstream != "" {
		server.Handler = refuseBrowsers(lane)
	}
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	fmt.Fprintf(con.out, "http://%s\n", listener.Addr())
	fmt.Fprintf(con.err, "Selling %s. Press Ctrl-C to stop.\n", lane.Model())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve: %w", err)
	}
	return lane.Err()
}

// config checks the flags, so that a mistake in them creates no file.
func (c *simulateCmd) config() (config sim.Config, err error) {
	config = sim.Config{
		Model: c.Model, Tier: strings.ToLower(c.Tier), Key: c.Key, Seed: c.Seed, Behaviours: c.Behaviours,
		Upstream: c.Upstream, UpstreamModel: c.UpstreamModel, UpstreamKey: os.Getenv(c.UpstreamKeyEnv), CheapModel: c.CheapModel,
		FirstToken: c.FirstToken, PerToken: c.PerToken, Ledger: io.Discard, BuyerLog: io.Discard,
	}
	switch {
	case c.Upstream == "" && c.UpstreamModel+c.UpstreamProtocol+c.UpstreamKeyEnv != "":
		return config, errors.New("the --upstream-… flags need --upstream")
	case c.Upstream != "" && c.Model+c.UpstreamModel == "":
		return config, errors.New("--upstream needs --upstream-model or --model")
	case c.UpstreamKeyEnv != "" && config.UpstreamKey == "":
		return config, errors.New("the variable that --upstream-key-env names is not set")
	case c.UpstreamProtocol != "":
		if config.UpstreamDialect, err = wire.ParseDialect(c.UpstreamProtocol); err != nil {
			return config, fmt.Errorf("--upstream-protocol: %w", err)
		}
	}
	if _, err = sim.New(config); errors.Is(err, sim.ErrUnknownBehaviour) {
		err = fmt.Errorf("%w; see simulate --list", err)
	}
	return config, err
}

// refuseBrowsers keeps web pages from spending the upstream's key through
// loopback. A page's POST always carries its origin, even after DNS rebinding.
func refuseBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Origin") != "" {
			http.Error(w, "Requests from web pages are not served.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func listBehaviours(w io.Writer) error {
	var b strings.Builder
	last := ""
	for _, behaviour := range sim.Behaviours() {
		if kind := behaviour.Kind(); kind != last {
			fmt.Fprintf(&b, "\n%s:\n", kind)
			last = kind
		}
		fmt.Fprintf(&b, "  %s\n      %s\n", behaviour.Syntax(), behaviour.About)
	}
	_, err := io.WriteString(w, b.String()[1:])
	return err
}
