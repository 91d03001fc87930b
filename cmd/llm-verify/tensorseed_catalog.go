package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

type tsCatalogCmd struct {
	Info        tsInfoCmd        `cmd:"" help:"Sync a catalog and describe it."`
	ChainStatus tsChainStatusCmd `cmd:"" help:"Compare a catalog with its Chia anchor, whatever chain_check says."`
	Export      tsExportCmd      `cmd:"" help:"Write every verified entry as one file."`
	Add         tsAddCmd         `cmd:"" help:"Pin another publisher's catalog."`
	List        tsListCmd        `cmd:"" help:"List the pinned catalogs."`
	Remove      tsRemoveCmd      `cmd:"" help:"Drop a pinned catalog."`
	FollowList  tsFollowListCmd  `cmd:"" help:"Follow or publish a signed list of catalogs."`
}

type tsCatalogFlags struct {
	Catalog string `placeholder:"NAME" help:"A pinned catalog other than the default one."`
	clockFlag
}

type tsInfoCmd struct{ tsCatalogFlags }

func (c *tsInfoCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	cat, err := cfg.Sync(ctx, c.Catalog, c.now())
	if err != nil {
		return err
	}
	row := func(name, format string, args ...any) {
		printLine(con.out, "%-10s %s", name+":", fmt.Sprintf(format, args...))
	}
	row("catalog", "%s", cat.Pin.Name)
	row("publisher", "%s (key id %s)", cat.Pin.Key, cat.Pin.Key.ID())
	row("backend", "file")
	row("revision", "%d", cat.Revision)
	row("root", "%s", cat.Root)
	row("entries", "%d", len(cat.Entries()))
	if s := cat.Snapshot; s != nil {
		row("snapshot", "revision %d (%s)", s.Revision, s.Path)
	}
	row("expires", "%s", cat.Expires.Format(time.RFC3339))
	row("sources", "%s", strings.Join(cat.Pin.Sources, ", "))
	row("chain", "%s", cat.Pin.ChainCheck)
	if a := cat.Anchor; a != nil {
		row("anchored", "revision %d in Chia store %s (coin %s, checked %s)", a.Revision, cat.Pin.StoreID, a.Coin, cat.SyncedAt.UTC().Format(time.RFC3339))
	} else if cat.ChainErr != nil {
		row("anchored", "NO: %v", cat.ChainErr)
	}
	publisher, err := cat.Publisher()
	if err != nil && !errors.Is(err, catalog.ErrNotListed) {
		return err
	}
	row("published by", "%s", cmp.Or(publisher.Name, "none published"))
	row("contact", "%s", cmp.Or(publisher.Contact, "none published"))
	row("policy", "%s", cmp.Or(publisher.PolicyURL, "none published"))
	return nil
}

type tsChainStatusCmd struct{ tsCatalogFlags }

// Run stores nothing: it reads the head whether or not the chain anchors it.
func (c *tsChainStatusCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	pin, err := cfg.Pin(c.Catalog)
	if err != nil {
		return err
	}
	last, err := cfg.Stored(c.Catalog)
	if err != nil && !errors.Is(err, trust.ErrNeverSynced) {
		return err
	}
	row := func(name, format string, args ...any) {
		printLine(con.out, "%-11s %s", name+":", fmt.Sprintf(format, args...))
	}
	row("mode", "%s", pin.ChainCheck)
	row("source", "light")
	row("store", "%s", cmp.Or(pin.StoreID, "none pinned"))
	pin.ChainCheck = catalog.ChainOff
	cat, err := cfg.Client.Sync(ctx, pin, last, c.now())
	if err != nil {
		return err
	}
	row("file", "revision %d root %s", cat.Revision, cat.Root)
	a, err := cfg.Client.Anchor(ctx, pin)
	if err == nil {
		row("chain", "revision %d root %s", a.Revision, a.Root)
		row("datalayer", "root %s coin %s", a.DataLayerRoot, a.CoinID)
		row("coin", "%s (created at height %d)", a.Coin, a.Coin.Height)
		row("proof from", "%s", a.ProofURL)
		row("checked by", "%s", strings.Join(a.CheckedBy, ", "))
		err = a.Covers(cat.Revision, cat.Root)
	}
	if errors.Is(err, catalog.ErrUnanchored) {
		row("result", "MISMATCH: %v", err)
		return &exitError{code: tsExitFail}
	}
	if err == nil {
		row("result", "OK, the file catalog matches the chain")
	}
	return err
}

type tsExportCmd struct {
	tsCatalogFlags
	Out string `short:"o" required:"" placeholder:"FILE" help:"Where to write, or - for standard output."`
}

func (c *tsExportCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	cat, err := cfg.Sync(ctx, c.Catalog, c.now())
	if err != nil {
		return err
	}
	data, err := cat.Export()
	if err != nil {
		return err
	}
	if c.Out == "-" {
		_, err = con.out.Write(data)
		return err
	}
	if err := maybe.WriteFile(c.Out, data, 0o644); err != nil {
		return err
	}
	printLine(con.out, "wrote %s (%d entries of revision %d)", c.Out, len(cat.Entries()), cat.Revision)
	return nil
}

type tsAddCmd struct {
	Name            string      `required:"" help:"The name that the catalog's signatures carry."`
	PublisherPubkey catalog.Key `required:"" placeholder:"RW..." help:"The publisher's minisign key."`
	BaseURL         string      `required:"" help:"Where the catalog's files are."`
	StoreID         string      `help:"The Chia DataLayer store that anchors it."`
	Label           string      `help:"A name for people."`
	ChainCheck      string      `placeholder:"MODE" help:"off, warn or strict (default: strict with a store, otherwise off)."`
	Priority        int         `help:"Kept for Tensorseed, which orders catalogs by it."`
}

func (c *tsAddCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	s := trust.Subscription{
		Name: c.Name, Label: c.Label, Key: c.PublisherPubkey, StoreID: c.StoreID, BaseURL: c.BaseURL,
		ChainCheck: catalog.ChainCheck(c.ChainCheck), Priority: c.Priority,
	}
	if err := cfg.Add(s); err != nil {
		return err
	}
	return tsSave(ctx, con, cfg)
}

func tsSave(ctx context.Context, con *console, cfg *trust.Config) error {
	if err := cfg.Save(ctx); err != nil {
		return err
	}
	printLine(con.out, "wrote %s", cfg.Path)
	return nil
}

type tsListCmd struct{}

func (*tsListCmd) Run(con *console, cfg *trust.Config) error {
	for i, pin := range cfg.Pins() {
		head, note := "never synced", "default"
		if cat, err := cfg.Stored(pin.Name); err == nil {
			head = fmt.Sprintf("revision %d root %.16s", cat.Revision, cat.Root)
		} else if !errors.Is(err, trust.ErrNeverSynced) {
			return err
		}
		if i > 0 {
			s := cfg.Subscriptions[i-1]
			if note = s.Label; s.FollowList != "" {
				note = strings.TrimSpace(note + " from list " + s.FollowList)
			}
		}
		printLine(con.out, "%-20s key %s  chain %-6s  %s  (%s)", pin.Name, pin.Key.ID(), pin.ChainCheck, head, cmp.Or(note, pin.Sources[0]))
	}
	return nil
}

type tsRemoveCmd struct {
	Name string `arg:"" help:"The catalog."`
}

func (c *tsRemoveCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	if err := cfg.Remove(c.Name); err != nil {
		return err
	}
	return tsSave(ctx, con, cfg)
}
