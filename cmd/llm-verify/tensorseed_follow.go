package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"aead.dev/minisign"
	"github.com/google/renameio/v2/maybe"

	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/trust"
)

type tsFollowListCmd struct {
	Create   tsListCreateCmd `cmd:"" help:"Write a list of the catalogs that you pin."`
	Sign     tsListSignCmd   `cmd:"" help:"Date a list, raise its revision and sign it."`
	Verify   tsListVerifyCmd `cmd:"" help:"Check a list's signature and show it."`
	Follow   tsFollowCmd     `cmd:"" help:"Show what a list would change, and with --yes change it."`
	Unfollow tsUnfollowCmd   `cmd:"" help:"Drop a list and the catalogs that it added."`
}

type tsListCreateCmd struct {
	Name string `required:"" help:"The list's name."`
	tsOutput
}

func (c *tsListCreateCmd) Run(con *console, cfg *trust.Config) error {
	var catalogs []catalog.Followed
	for i, pin := range cfg.Pins() {
		f := catalog.Followed{Name: pin.Name, Key: pin.Key, BaseURL: pin.Sources[0], StoreID: pin.StoreID}
		if i > 0 {
			f.Label = cfg.Subscriptions[i-1].Label
		}
		catalogs = append(catalogs, f)
	}
	data, err := catalog.NewFollowList(c.Name, catalogs, time.Now()).Marshal()
	if err := cmp.Or(err, c.free(c.Out)); err != nil {
		return err
	}
	if err := maybe.WriteFile(c.Out, data, 0o644); err != nil {
		return err
	}
	printLine(con.out, "wrote %s (%d catalogs)", c.Out, len(catalogs))
	return nil
}

type tsListSignCmd struct {
	File        string `arg:"" help:"The list."`
	Key         string `required:"" type:"path" placeholder:"FILE" help:"A minisign secret key."`
	PasswordEnv string `placeholder:"NAME" help:"The variable that holds the key's password, if it has one."`
}

func (c *tsListSignCmd) Run(ctx context.Context, con *console) error {
	data, err := readSource(ctx, c.File, catalog.MaxFollowList)
	if err != nil {
		return err
	}
	list, err := catalog.ParseFollowList(data)
	if err != nil {
		return err
	}
	key, err := c.secret()
	if err != nil {
		return err
	}
	previous, err := os.ReadFile(c.File + ".minisig")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, sig, err := list.Sign(key, previous, time.Now())
	if err != nil {
		return err
	}
	if err := errors.Join(maybe.WriteFile(c.File, data, 0o644), maybe.WriteFile(c.File+".minisig", sig, 0o644)); err != nil {
		return err
	}
	printLine(con.out, "signed %s at revision %d; followers need the key %s", list.Name, list.Rev, key.Public())
	return nil
}

func (c *tsListSignCmd) secret() (key minisign.PrivateKey, err error) {
	text, err := os.ReadFile(c.Key)
	if err != nil {
		return key, err
	}
	if !minisign.IsEncrypted(text) {
		err = key.UnmarshalText(text)
		return key, err
	}
	if key, err = minisign.DecryptKey(os.Getenv(c.PasswordEnv), text); err != nil {
		return key, fmt.Errorf("%w; give the key's password with --password-env", err)
	}
	return key, nil
}

func tsFetchList(ctx context.Context, con *console, source string, key catalog.Key) (*catalog.FollowList, error) {
	data, err := readSource(ctx, source, catalog.MaxFollowList)
	if err != nil {
		return nil, err
	}
	sig, err := readSource(ctx, source+".minisig", catalog.MaxFollowList)
	if err != nil {
		return nil, err
	}
	list, err := catalog.VerifyFollowList(data, sig, key)
	if err != nil {
		return nil, &exitError{code: tsExitFail, err: err}
	}
	printLine(con.out, "list %s revision %d, issued %s, signed by key %s", list.Name, list.Rev, list.IssuedAt, key.ID())
	return list, nil
}

type tsListVerifyCmd struct {
	Source string      `arg:"" help:"The list's URL or file."`
	Pubkey catalog.Key `required:"" placeholder:"RW..." help:"The list's minisign key."`
}

func (c *tsListVerifyCmd) Run(ctx context.Context, con *console) error {
	list, err := tsFetchList(ctx, con, c.Source, c.Pubkey)
	if err != nil {
		return err
	}
	for _, f := range list.Catalogs {
		printLine(con.out, "  %-20s key %s  %s  %s", f.Name, f.Key.ID(), f.BaseURL, cmp.Or(f.Note, f.Label))
	}
	return nil
}

type tsFollowCmd struct {
	Source         string      `arg:"" help:"The list's URL or file, or the name of one that you follow."`
	Pubkey         catalog.Key `placeholder:"RW..." help:"The list's minisign key, the first time."`
	Yes            bool        `help:"Write the changes."`
	AllowKeyChange bool        `help:"Accept a new key for a catalog that this list added."`
}

func (c *tsFollowCmd) Run(ctx context.Context, con *console, cfg *trust.Config) (err error) {
	source, key, pinned := c.Source, c.Pubkey, cfg.Followed(c.Source)
	if pinned != nil {
		source, key = pinned.URL, cmp.Or(key, pinned.Key)
	}
	if key == (catalog.Key{}) {
		return errors.New("a list that you do not follow yet needs --pubkey")
	}
	if !isURL(source) {
		if source, err = filepath.Abs(source); err != nil {
			return err
		}
	}
	list, err := tsFetchList(ctx, con, source, key)
	if err != nil {
		return err
	}
	if pinned != nil && list.Name != pinned.Name {
		return &exitError{code: tsExitFail, err: fmt.Errorf("%s now holds list %s, not %s", source, list.Name, pinned.Name)}
	}
	changes, err := cfg.Follow(list, source, key, c.AllowKeyChange)
	if err != nil {
		return &exitError{code: tsExitFail, err: err}
	}
	for _, change := range changes {
		printLine(con.out, "  %s", change)
	}
	if !c.Yes {
		printLine(con.out, "nothing was written; add --yes to accept this revision")
		return nil
	}
	return tsSave(ctx, con, cfg)
}

type tsUnfollowCmd struct {
	Name string `arg:"" help:"The list."`
}

func (c *tsUnfollowCmd) Run(ctx context.Context, con *console, cfg *trust.Config) error {
	if err := cfg.Unfollow(c.Name); err != nil {
		return err
	}
	return tsSave(ctx, con, cfg)
}

type tsOutput struct {
	Out   string `short:"o" required:"" type:"path" placeholder:"FILE" help:"Where to write."`
	Force bool   `help:"Replace files that exist."`
}

// free returns an error if writing any of paths would lose a file, or cannot work.
func (o tsOutput) free(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return err
		}
		if _, err := os.Stat(path); err == nil && !o.Force {
			return fmt.Errorf("%s exists; add --force to replace it", path)
		}
	}
	return nil
}
