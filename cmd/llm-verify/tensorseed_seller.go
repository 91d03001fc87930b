package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/llmverify/llm-verify/evidence/tensorseed"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/seller"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

// tsWeightsFlags name a local copy of a revision, and the engine that loads it.
type tsWeightsFlags struct {
	Repo          string `placeholder:"ORG/NAME" help:"The repository (default: the directory's last two names)."`
	Revision      string `placeholder:"COMMIT" help:"The revision (default: the catalog's latest)."`
	File          string `help:"The GGUF file, if the directory has several."`
	Catalog       string `placeholder:"NAME" help:"A pinned catalog other than the default one."`
	Runtime       string `placeholder:"NAME" help:"llama-cpp or vllm (default: llama-cpp for a GGUF file)."`
	EngineVersion string `help:"The version that the engine reports."`
}

func (f tsWeightsFlags) verify(ctx context.Context, con *console, cfg *trust.Config, dir string) (*tensorseed.Weights, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return nil, err
	}
	cat, err := cfg.Sync(ctx, f.Catalog, time.Now())
	if err != nil {
		return nil, err
	}
	repo := catalog.Repo{Type: "model", ID: cmp.Or(f.Repo, path.Join(filepath.Base(filepath.Dir(dir)), filepath.Base(dir)))}
	w, err := tensorseed.VerifyWeights(os.DirFS(dir), cat, repo, f.Revision, filepath.ToSlash(f.File))
	if errors.Is(err, catalog.ErrNotListed) {
		return nil, fmt.Errorf("%w; name the model with --repo and --revision", err)
	} else if err != nil {
		return nil, err
	}
	printLine(con.err, "verified %d file(s) of %s@%s (manifest sha256 %.16s)", len(w.Files), repo.ID, w.Manifest.Commit, w.Manifest.SHA256)
	return w, nil
}

type tsSellerFiles struct {
	Claim string `default:"served-weights.json" type:"path" placeholder:"FILE" help:"The claim (default: ${default})."`
	Key   string `default:"response.key" type:"path" placeholder:"FILE" help:"The response key (default: ${default})."`
}

type tsClaimServingCmd struct {
	Dir           string   `arg:"" optional:"" help:"The directory of weights."`
	PublicBaseURL string   `help:"The base URL that buyers call."`
	BaseURL       string   `default:"http://127.0.0.1:8090/v1" help:"The signing proxy's own address."`
	ModelID       string   `help:"The model id that buyers send (default: the repository)."`
	Wallet        string   `placeholder:"0x..." help:"Your wallet's address."`
	WalletSig     string   `placeholder:"0x..." help:"Attach your wallet's signature to the claim already written."`
	ExpiresIn     duration `placeholder:"30d" help:"The claim's lifetime, from 1h to 400d."`
	Logprobs      string   `default:"required" enum:"required,none" help:"Whether the endpoint promises logprobs."`
	IHaveRights   bool     `name:"i-have-rights" help:"Assert a separate licence for non-commercial weights."`
	tsWeightsFlags
	tsSellerFiles
}

func (c *tsClaimServingCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	old, _, err := tsLoadClaim(ctx, c.Claim)
	if err != nil && (c.WalletSig != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	claim := old
	if c.WalletSig != "" {
		claim.Sig = &tensorseed.WalletSig{Alg: "eip191", Value: c.WalletSig}
	} else if claim, err = c.claim(ctx, con, cfg); err != nil {
		return err
	}
	if old != nil && seller.Restates(claim, old) {
		claim = old
	}
	if old != nil && claim != old {
		// Revoking a claim, and verifying responses under it, need its file.
		if err := tsWriteClaim(con, fmt.Sprintf("%s.%.12s.json", strings.TrimSuffix(c.Claim, ".json"), old.SHA256), old); err != nil {
			return err
		}
	}
	if err := tsWriteClaim(con, c.Claim, claim); err != nil {
		return err
	}
	if claim.SellerWallet != "" && claim.Sig == nil {
		fmt.Fprintf(con.out, "sign these two lines with %s (personal_sign, no final newline), and pass the result to --wallet-sig:\n%s\n", claim.SellerWallet, claim.WalletMessage())
	}
	return nil
}

func (c *tsClaimServingCmd) claim(ctx context.Context, con *console, cfg *trust.Config) (*tensorseed.Claim, error) {
	if c.Dir == "" || c.PublicBaseURL == "" {
		return nil, errors.New("a claim needs the directory of weights and --public-base-url")
	}
	w, err := c.verify(ctx, con, cfg, c.Dir)
	if err != nil {
		return nil, err
	}
	key, err := seller.LoadKey(c.Key)
	if errors.Is(err, fs.ErrNotExist) {
		printLine(con.err, "making the response key %s; keep it secret", c.Key)
		key, err = seller.CreateKey(c.Key, time.Now())
	}
	if err != nil {
		return nil, err
	}
	return seller.Offer{
		Runtime: c.Runtime, EngineVersion: c.EngineVersion, ModelID: c.ModelID, BaseURL: c.BaseURL, PublicBaseURL: c.PublicBaseURL,
		Wallet: c.Wallet, NoLogprobs: c.Logprobs == "none", RightsAsserted: c.IHaveRights, Lifetime: time.Duration(c.ExpiresIn),
	}.Claim(w, key, time.Now())
}

func tsWriteClaim(con *console, path string, claim *tensorseed.Claim) error {
	data, err := claim.Seal()
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	printLine(con.out, "wrote %s (claim %s)", path, claim.SHA256)
	return nil
}

type tsSignResponsesCmd struct {
	Upstream string `required:"" placeholder:"URL" help:"The engine's address, without /v1."`
	Listen   string `default:"127.0.0.1:8090" help:"The address to serve on."`
	tsSellerFiles
}

func (c *tsSignResponsesCmd) Run(ctx context.Context, con *console) error {
	key, err := seller.LoadKey(c.Key)
	if err != nil {
		return err
	}
	proxy, err := seller.NewProxy(c.Upstream, c.Claim, key, time.Now)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return err
	}
	printLine(con.out, "signing on http://%s/v1 under claim %s", listener.Addr(), proxy.Claim.SHA256)
	server, failed := &http.Server{Handler: proxy, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}, make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		// Streams that are cut get no signature, so those in flight may finish.
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}

type tsRevokeClaimCmd struct {
	Reason       string `default:"other" help:"superseded, stopped, key_compromised or other."`
	RevokedAt    string `placeholder:"RFC3339" help:"When it takes effect (default: now)."`
	PrintMessage bool   `help:"Only print the message for your wallet to sign."`
	WalletSig    string `placeholder:"0x..." help:"Revoke with your wallet's signature, in place of the response key."`
	Out          string `short:"o" type:"path" placeholder:"FILE" help:"The list (default: revocations.json beside the claim)."`
	tsSellerFiles
}

func (c *tsRevokeClaimCmd) Run(ctx context.Context, con *console) error {
	claim, _, err := tsLoadClaim(ctx, c.Claim)
	if err != nil {
		return err
	}
	r := tensorseed.Revocation{ClaimSHA256: claim.SHA256, RevokedAt: cmp.Or(c.RevokedAt, time.Now().UTC().Format(time.RFC3339)), Reason: c.Reason}
	switch err := r.Validate(); {
	case err != nil:
		return err
	case c.PrintMessage:
		printLine(con.err, "sign this, final newline included, and run again with --revoked-at %s --reason %s --wallet-sig 0x...", r.RevokedAt, r.Reason)
		_, err = fmt.Fprint(con.out, r.Message())
		return err
	case c.WalletSig != "":
		r.WalletSig = &tensorseed.WalletSig{Alg: "eip191", Value: c.WalletSig}
	default:
		key, err := seller.LoadKey(c.Key)
		if err != nil {
			return err
		}
		key.Revoke(&r)
	}
	if err := r.Verify(claim); err != nil {
		return err
	}
	out, list := cmp.Or(c.Out, seller.RevocationsPath(c.Claim)), new(tensorseed.RevocationList)
	data, err := readSource(ctx, out, tensorseed.MaxDocument)
	if err == nil {
		list, err = tensorseed.ParseRevocations(out, data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if data, err = list.Add(r); err != nil {
		return err
	}
	if err := maybe.WriteFile(out, data, 0o644); err != nil {
		return err
	}
	printLine(con.out, "wrote %s: claim %s is revoked from %s (%s)", out, claim.SHA256, r.RevokedAt, r.Reason)
	return nil
}
