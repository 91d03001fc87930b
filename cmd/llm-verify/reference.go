package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/probes/reference"
)

// otherLaneFlags name a further endpoint, under a prefix.
type otherLaneFlags struct {
	URL      string `placeholder:"URL" help:"Its address."`
	Model    string `placeholder:"NAME" help:"The model to ask it for (default: the lane's)."`
	KeyEnv   string `placeholder:"NAME" help:"The variable that holds its key. A vendor's own host gets that vendor's variable."`
	Protocol string `placeholder:"NAME" help:"Its protocol (default: inferred)."`
}

// lane returns nil if the flags name none. With only a model, it is another model of the first lane.
func (f *otherLaneFlags) lane(s settings, first *llmverify.Lane) (l *llmverify.Lane, err error) {
	switch {
	case *f == otherLaneFlags{}:
		return nil, nil
	case f.URL == "" && (f.Model == "" || f.KeyEnv+f.Protocol != ""):
		return nil, errors.New("a further endpoint needs its address, or only a model's name")
	case f.URL == "":
		l = new(*first)
		l.Model = f.Model
		return l, nil
	}
	l = &llmverify.Lane{URL: f.URL, Model: f.Model}
	if l.Protocol, err = protocol(f.Protocol); err != nil {
		return nil, err
	}
	l.Key, err = s.key(f.KeyEnv, f.URL)
	return l, err
}

// referenceFlags say what the model is compared with.
type referenceFlags struct {
	Reference string         `placeholder:"FILE" help:"A reference made by enrol, or a Tensorseed set."`
	Live      otherLaneFlags `embed:"" prefix:"reference-"`
	Reveal    bool           `help:"Keep the reference's items whole in the report, for an appeal. The seller can then learn them."`
}

func (f *referenceFlags) apply(ctx context.Context, s settings, cfg *llmverify.Config) (err error) {
	cfg.Reveal = f.Reveal
	if cfg.Trusted, err = f.Live.lane(s, &cfg.Lane); err != nil || f.Reference == "" {
		return err
	}
	if strings.Contains(f.Reference, "://") {
		return errors.New("--reference takes a file made by enrol: give a trusted endpoint's address with --reference-url")
	}
	cfg.Reference, err = load(f.Reference, reference.Read)
	if _, missing := os.Stat(f.Reference + partialSuffix); missing == nil && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the enrolment of %s has not finished: give the same enrol command again", f.Reference)
	}
	if errors.Is(err, reference.ErrOtherJSON) {
		var other error
		if cfg.Challenges, other = tsLoadSet(ctx, f.Reference); other != nil {
			return fmt.Errorf("%w; nor is it a Tensorseed set: %w", err, other)
		}
		return nil
	}
	return err
}
