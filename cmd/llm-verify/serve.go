package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"golang.org/x/sync/errgroup"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/internal/market/web"
	"github.com/llmverify/llm-verify/meter"
)

type serveCmd struct {
	Listen   string `default:"127.0.0.1:8470" env:"LLM_VERIFY_LISTEN" help:"The address to serve on. Beyond loopback, put TLS before it."`
	Database string `default:"llm-verify.db" env:"LLM_VERIFY_DATABASE" help:"A SQLite file, or postgres://… for any number of copies."`
	Demo     bool   `xor:"mode" help:"Fill a temporary database with simulated lanes, on a fast clock."`
	NewToken string `xor:"mode" placeholder:"NAME" help:"Print a new operator's token with this name, and exit."`
	Lang     string `placeholder:"en|zh" help:"The language of the console, the reports and the reasons (default: from the locale)."`

	Gateway          string   `group:"Reaching lanes" placeholder:"URL" env:"LLM_VERIFY_GATEWAY" help:"Your gateway's route. Its key is read from LLM_VERIFY_GATEWAY_KEY."`
	GatewayProtocol  string   `group:"Reaching lanes" placeholder:"NAME" help:"What it speaks, for lanes that name no protocol (default: inferred)."`
	AllowPrivate     []string `group:"Reaching lanes" placeholder:"CIDR" help:"Private addresses or networks that lanes, claims and webhooks may be in."`
	Workers          int      `group:"Reaching lanes" default:"200" help:"The most runs that send at one time."`
	Prices           string   `group:"Reaching lanes" placeholder:"FILE" help:"Contract file or genai-prices feed (default: built-in list prices)."`
	TensorseedConfig string   `group:"Reaching lanes" placeholder:"FILE" env:"LLM_VERIFY_TENSORSEED_CONFIG" help:"The catalogs to match claims with (default: as for the tensorseed commands)."`

	Policy market.Policy `embed:"" group:"Sampling and verdicts"`

	LogLevel slog.Level `default:"info" help:"debug, info, warn or error. The log is JSON on standard error, and debug adds every request."`
}

const (
	secretVariable = "LLM_VERIFY_SECRET"
	// mostWorkers is River's limit for a queue.
	mostWorkers = 10_000
)

func (c *serveCmd) Run(ctx context.Context, con *console) (err error) {
	cfg, err := c.config(con)
	if err != nil {
		return err
	}
	if c.NewToken != "" {
		return c.printToken(ctx, con, cfg)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another --listen", err)
	}
	defer listener.Close()
	var simulated *demo.Demo
	if c.Demo {
		dir, err := os.MkdirTemp("", "llm-verify-demo")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		cfg.Database, simulated = filepath.Join(dir, "demo.db"), demo.New(&cfg)
	} else if cfg.Secret, err = c.secret(); err != nil {
		return err
	}
	service, err := market.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Close()) }()
	if err := service.Start(ctx); err != nil {
		return err
	}
	token, err := service.FirstToken(ctx)
	if err != nil {
		return err
	}
	if token != nil {
		fmt.Fprintf(con.out, "First token, shown only once: %s\n", token.Secret)
	}
	fmt.Fprintf(con.out, "Console: http://%s/\n", listener.Addr())

	handler := web.New(service)
	group, ctx := errgroup.WithContext(ctx)
	if simulated != nil {
		handler.Notice = demo.Notice(service.Phrases())
		group.Go(func() error { return simulated.Run(ctx, service) })
	}
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	group.Go(func() error { return server.Serve(listener) })
	group.Go(func() error {
		<-ctx.Done()
		cfg.Log.Info("stopping")
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// config checks the flags, so that a mistake in them creates no file.
func (c *serveCmd) config(con *console) (cfg market.Config, err error) {
	if c.Demo && c.LogLevel == slog.LevelInfo {
		c.LogLevel = slog.LevelWarn // or the token would scroll away
	}
	cfg = market.Config{
		Database: c.Database, Workers: c.Workers, Policy: c.Policy, Lang: (&styleFlags{Lang: c.Lang}).language(),
		Gateway: market.Endpoint{URL: c.Gateway, Key: os.Getenv("LLM_VERIFY_GATEWAY_KEY"), Protocol: c.GatewayProtocol},
		Log:     slog.New(slog.NewJSONHandler(con.err, &slog.HandlerOptions{Level: c.LogLevel})),
	}
	if c.Workers < 1 || c.Workers > mostWorkers {
		return cfg, fmt.Errorf("--workers must be from 1 to %d", mostWorkers)
	}
	for _, text := range c.AllowPrivate {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if ip, notIP := netip.ParseAddr(strings.TrimSpace(text)); notIP == nil {
			network = netip.PrefixFrom(ip, ip.BitLen())
		} else if err != nil {
			return cfg, fmt.Errorf("--allow-private: %q is neither an IP address nor a network such as 10.0.0.0/8", text)
		}
		cfg.Private = append(cfg.Private, network)
	}
	if cfg.Prices, err = load(c.Prices, meter.ReadPrices); err != nil {
		return cfg, err
	}
	if cfg.Catalogs, err = tsCatalogs(c.TensorseedConfig); err != nil {
		return cfg, err
	}
	return cfg, cfg.Check()
}

// secret returns what encrypts credentials. A new SQLite file gets one in a file beside it.
func (c *serveCmd) secret() (string, error) {
	if secret := os.Getenv(secretVariable); secret != "" {
		return secret, nil
	}
	if store.IsPostgres(c.Database) {
		return "", fmt.Errorf("set %s to the same secret for every copy: it encrypts credentials, and `openssl rand -hex 32` makes one", secretVariable)
	}
	path := c.Database + ".secret"
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(data)), err
	}
	if _, err := os.Stat(c.Database); err == nil {
		return "", fmt.Errorf("%s is missing: restore it, or set %s to the secret that the database was made with", path, secretVariable)
	}
	secret := rand.Text() + rand.Text()
	return secret, maybe.WriteFile(path, []byte(secret+"\n"), 0o600)
}

func (c *serveCmd) printToken(ctx context.Context, con *console, cfg market.Config) (err error) {
	if _, err := os.Stat(c.Database); err != nil && !store.IsPostgres(c.Database) {
		return fmt.Errorf("%w; give the service's --database", err)
	}
	if cfg.Secret, err = c.secret(); err != nil {
		return err
	}
	service, err := market.Open(ctx, cfg)
	if err != nil {
		return err
	}
	token, err := service.NewToken(ctx, market.Grant{Name: c.NewToken, Scope: market.Operator})
	if err == nil {
		fmt.Fprintln(con.out, token.Secret)
	}
	return errors.Join(err, service.Close())
}
