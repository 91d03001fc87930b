package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/meter/bpe"
	"github.com/llmverify/llm-verify/wire"
)

// meterCounting is what count and settle share.
type meterCounting struct {
	meterModels
	Tokenizer   string `placeholder:"FILE" help:"The model's tokenizer.json, or o200k_base or cl100k_base."`
	CountURL    string `name:"count-url" placeholder:"URL" help:"API of a vendor that you trust to count each request. Every request is sent there."`
	CountKeyEnv string `placeholder:"NAME" help:"Variable that holds the key for --count-url."`

	tokenizer *bpe.Tokenizer
}

func (m *meterCounting) load() error {
	if m.CountKeyEnv != "" && (m.CountURL == "" || os.Getenv(m.CountKeyEnv) == "") {
		return errors.New("--count-key-env needs --count-url, and the name of a variable that is set")
	}
	if m.CountURL != "" {
		if _, err := wire.ParseEndpoint(m.CountURL, wire.Chat); err != nil {
			return fmt.Errorf("--count-url: %w", err)
		}
	}
	switch m.Tokenizer {
	case "":
	case "o200k_base":
		m.tokenizer = bpe.O200k()
	case "cl100k_base":
		m.tokenizer = bpe.CL100k()
	default:
		f, err := os.Open(m.Tokenizer)
		if err != nil {
			return err
		}
		defer f.Close()
		if m.tokenizer, err = bpe.Load(f); err != nil {
			return fmt.Errorf("%s: %w", m.Tokenizer, err)
		}
	}
	return m.meterModels.load()
}

// A countedRequest is a record's request with our count of it.
type countedRequest struct {
	*wire.Request
	counter *meter.Counter
	count   meter.Count
	note    string // why the counting route was not used
}

func (m *meterCounting) count(ctx context.Context, r *meter.Record, reply *wire.Reply) (c countedRequest, err error) {
	if len(r.Request) == 0 {
		return c, errors.New("there is no request; for plain text, give --text")
	}
	if c.Request, err = wire.DecodeRequest(cmp.Or(r.Dialect, wire.Chat), r.Request); err != nil {
		return c, err
	}
	if m.Model != "" {
		r.Model, reply = m.Model, nil
	}
	c.Model, c.counter = r.Model, r.Counter(m.table, reply)
	c.counter.Tokenizer = m.tokenizer
	if m.CountURL != "" {
		c.counter.Route = countingRoute(m.CountURL, os.Getenv(m.CountKeyEnv), c.counter.Dialect)
	}
	if c.count, err = c.counter.Ask(ctx, c.Request); err != nil {
		c.note = err.Error()
	}
	return c, nil
}

type meterCountCmd struct {
	meterInput
	meterCounting
	Text bool `help:"Count each file as plain text. Needs --model or --tokenizer."`
}

type countLine struct {
	answerHead
	meter.Count
	Model     string        `json:"model,omitempty"`
	Cacheable *meter.Prefix `json:"cacheable,omitempty"`
	Note      string        `json:"note,omitempty"`
}

type noCountLine struct {
	answerHead
	Tokens *int64  `json:"tokens"`
	Source *string `json:"source"`
}

func (c *meterCountCmd) Run(ctx context.Context, con *console) error {
	if err := c.load(); err != nil {
		return err
	}
	if c.Text {
		return c.countTexts(ctx, con)
	}
	return c.answerEach(ctx, con, func(r *meter.Record, err error) any {
		var counted countedRequest
		if err == nil {
			var reply *wire.Reply
			if !c.table.Lookup(r.Model).Known {
				reply = r.Reply()
			}
			counted, err = c.count(ctx, r, reply)
		}
		if err != nil {
			return noCountLine{answerHead: answerHead{r.ID, err.Error()}}
		}
		line := countLine{answerHead: answerHead{ID: r.ID}, Count: counted.count, Model: counted.counter.Model.Name, Note: counted.note}
		if least := counted.counter.Model.CacheMinimum; least > 0 && line.High >= least {
			if prefix, ok := counted.counter.Cacheable(counted.Request); ok {
				line.Cacheable = &prefix
			}
		}
		return line
	})
}

func (c *meterCountCmd) countTexts(ctx context.Context, con *console) error {
	switch {
	case c.Model == "" && c.tokenizer == nil:
		return errors.New("--text needs --model or --tokenizer")
	case c.CountURL != "":
		return errors.New("--count-url counts whole requests, so it cannot go with --text")
	}
	counter := meter.Counter{Model: c.table.Lookup(c.Model), Tokenizer: c.tokenizer}
	return c.eachFile(ctx, con, func(name string, r io.Reader, out io.Writer) error {
		var text strings.Builder
		if info, err := os.Stat(name); err == nil {
			text.Grow(int(min(info.Size(), maxRecord)))
		}
		if n, err := io.Copy(&text, io.LimitReader(r, maxRecord+1)); err != nil {
			return err
		} else if n > maxRecord {
			return fmt.Errorf("%s is %w", name, errRecordSize)
		}
		if s := text.String(); strings.HasPrefix(s, "\xff\xfe") || strings.HasPrefix(s, "\xfe\xff") {
			return fmt.Errorf("%s is UTF-16: save it as UTF-8, which is what a model is sent", name)
		}
		return writeLine(out, countLine{answerHead: answerHead{ID: nameID(name)}, Count: counter.Text(text.String()), Model: counter.Model.Name})
	}, func(name string, err error) any {
		return noCountLine{answerHead: answerHead{nameID(name), err.Error()}}
	})
}
