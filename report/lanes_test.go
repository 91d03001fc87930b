package report_test

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/evidence/tensorseed/catalog"
	"github.com/llmverify/llm-verify/evidence/tensorseed/tensorseedtest"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/probes/suite"
	"github.com/llmverify/llm-verify/report"
)

const key = "sk-test-0123456789abcdefghij"

// lane returns the settings for a simulated lane, reached without a socket.
func lane(t testing.TB, behaviours ...string) llmverify.Config {
	t.Helper()
	l, err := sim.New(sim.Config{Key: key, Seed: 1, Behaviours: behaviours})
	must(t, err)
	return llmverify.Config{Lane: llmverify.Lane{URL: "https://lane.example/v1", Model: l.Model(), Key: key}, Transport: l.Transport(), Seed: new(uint64(7))}
}

func only(cfg llmverify.Config, ids ...string) llmverify.Config {
	cfg.Selection = suite.Selection{Only: ids}
	return cfg
}

func audit(t testing.TB, cfg llmverify.Config) *report.Report {
	t.Helper()
	r, err := llmverify.Audit(t.Context(), cfg)
	must(t, err)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func written(t testing.TB, write func(io.Writer) error) []byte {
	t.Helper()
	var b bytes.Buffer
	must(t, write(&b))
	return b.Bytes()
}

func text(t testing.TB, r interface{ WriteText(io.Writer, bool) error }) string {
	t.Helper()
	return string(written(t, func(w io.Writer) error { return r.WriteText(w, false) }))
}

// shared holds the samples, which tests only read.
var shared map[string]*report.Report

// samples returns whole audits that between them fill every part of a report.
func samples(t testing.TB) map[string]*report.Report {
	t.Helper()
	if shared != nil {
		return shared
	}
	reference, err := llmverify.Enrol(t.Context(), lane(t), llmverify.Enrolment{})
	must(t, err)
	cheat := lane(t, "swap", "pad-output=1.25", "forge-provenance")
	cheat.Reference = reference
	all := map[string]*report.Report{
		"honest": audit(t, lane(t)), "cheating": audit(t, cheat), "refused": audit(t, lane(t, "status=401")),
		"hostile": audit(t, lane(t, "active-text", "echo-key")), "signed": audit(t, signed(t)),
	}
	all["cheating"].SetBaseline(all["honest"], true)
	shared = all
	return all
}

func signed(t testing.TB) llmverify.Config {
	s := tensorseedtest.NewSeller(t, tensorseedtest.Engine(t, "honest"))
	cfg := only(llmverify.Config{Lane: llmverify.Lane{URL: s.URL, Model: tensorseedtest.ModelID}}, "tensorseed")
	cfg.Catalogs = func(context.Context, string) (*catalog.Catalog, error) { return s.Publisher.Catalog(), nil }
	return cfg
}

// compared returns nine lanes of one model, one of them a substitute.
func compared(t testing.TB, lang string) *report.Comparison {
	t.Helper()
	c := llmverify.Comparison{Seed: new(uint64(7))}
	for i, name := range strings.Fields("acorn birch cedar dogwood elm fir ginkgo hazel ivy") {
		simulated := sim.Config{Key: key, Seed: uint64(i)}
		if name == "elm" {
			simulated.Behaviours, simulated.CheapModel = []string{"swap"}, "tiny"
		}
		l, err := sim.New(simulated)
		must(t, err)
		cfg := llmverify.Config{Lane: llmverify.Lane{URL: "https://" + name + ".example/v1", Model: l.Model(), Key: key}, Transport: l.Transport(), Lang: lang}
		cfg.Selection.ModelOnly = true
		c.Lanes = append(c.Lanes, llmverify.Entry{Name: name, Config: cfg})
	}
	result, err := llmverify.Compare(t.Context(), c)
	must(t, err)
	for i := range result.Lanes {
		result.Lanes[i].ReportFile = result.Lanes[i].Name + ".html"
	}
	return result
}
