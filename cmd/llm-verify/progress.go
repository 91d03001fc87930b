package main

import (
	"fmt"
	"io"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/probes"
)

// progress shows a run's requests: as a bar on a terminal, and as plain lines elsewhere.
type progress struct {
	w       io.Writer
	phrases probes.Phrases
	// lane goes before each line, when there are several.
	lane string
	bars *mpb.Progress
	bar  *mpb.Bar
}

func newProgress(w io.Writer, quiet bool) *progress {
	if quiet {
		w = io.Discard
	}
	return &progress{w: w}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func (p *progress) update(at llmverify.Progress) {
	if !isTerminal(p.w) {
		if x := at.Exchange; x != nil {
			outcome := string(x.Last().Failure)
			if outcome == "" {
				outcome = fmt.Sprint("HTTP ", x.Last().Status)
			}
			fmt.Fprintf(p.w, "[%d/%d] %s%s: %s, %d ms\n", at.Done, at.Total, p.lane, x.Step, outcome, x.Last().Duration().Milliseconds())
		}
		return
	}
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(p.w), mpb.WithWidth(40))
		p.bar = p.bars.AddBar(0, mpb.BarRemoveOnComplete(),
			mpb.AppendDecorators(decor.CountersNoUnit(p.phrases.Say("%d of %d requests, ")), decor.Elapsed(decor.ET_STYLE_GO)))
	}
	p.bar.SetTotal(int64(at.Total), false)
	p.bar.SetCurrent(int64(at.Done))
}

// bytes starts a bar for reading files, and returns what to wrap each in.
func (p *progress) bytes(total int64) func(io.Reader) io.Reader {
	p.bars = mpb.New(mpb.WithOutput(p.w), mpb.WithWidth(40))
	p.bar = p.bars.AddBar(0, mpb.AppendDecorators(decor.CountersKibiByte("% .0f of % .0f, "), decor.Elapsed(decor.ET_STYLE_GO)))
	p.bar.SetTotal(total, false)
	return func(r io.Reader) io.Reader {
		if counted, err := p.bar.ProxyReader(r); err == nil {
			return counted
		}
		return r
	}
}

func (p *progress) close() {
	if p.bars != nil {
		p.bar.Abort(true)
		p.bars.Wait()
	}
}
