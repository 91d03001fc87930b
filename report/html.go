package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"html/template"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/llmverify/llm-verify/evidence"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/templates"
)

// WriteHTML writes the report as one page that loads nothing and runs no
// script. The page holds the report's JSON, which [Read] recovers.
func (r *Report) WriteHTML(w io.Writer) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	p := &page{view: r.view(), Data: template.HTML(dataOpen + string(data) + dataClose)}
	p.readExchanges()
	p.draw()
	b := bufio.NewWriterSize(w, 64<<10)
	if err := templates.Render(b, cmp.Or(r.Lang, "en"), p, "report.html", "finding.html"); err != nil {
		return err
	}
	return b.Flush()
}

// A page is what report.html draws.
type page struct {
	*view
	Data      template.HTML
	Exchanges []*exchange
	Figures   []*figure
	byStep    map[string]*exchange
	beside    map[string]*figure
}

// Text makes a lane's words fit to show. The template escapes them.
func (p *page) Text(text string) string { return oneLine(text) }

// Simulated reports whether the lane is one of the demo's.
func (p *page) Simulated() bool { return strings.HasSuffix(p.Host, SimulatedDomain) }

// Date returns when the run began.
func (p *page) Date() string { return date(p.StartedAt) }

// Cost returns what the run spent, or "" with no known price.
func (p *page) Cost() string {
	if p.Spent.Cost == nil {
		return ""
	}
	return cost(p.Spent)
}

// ErrorRate returns the run's alpha in percent.
func (p *page) ErrorRate() string { return strconv.FormatFloat(100*p.Plan.Alpha, 'g', 6, 64) + "%" }

// A card is a finding as the page shows it.
type card struct {
	probes.Finding
	Page *page
	// Cited holds the exchanges behind the finding.
	Cited  []*exchange
	Figure *figure
}

// Card returns a finding's card.
func (p *page) Card(f probes.Finding) card {
	c := card{Finding: f, Page: p, Figure: p.beside[f.ID]}
	for _, step := range f.Exchanges {
		if x := p.byStep[step]; x != nil {
			c.Cited = append(c.Cited, x)
		}
	}
	return c
}

// Serious reports whether the finding bears on the outcome, and so starts open.
func (c card) Serious() bool { return isSerious(&c.Finding) }

func isSerious(f *probes.Finding) bool { return isProblem(f) && (f.Status == probes.Fail || f.Watch) }

// Problem reports whether the finding has a card among the problems.
func (c card) Problem() bool { return isProblem(&c.Finding) }

// mostInline bounds the exchanges that a card repeats, and mostLinks those that it links to.
const mostInline, mostLinks = 16, 60

// Inline returns the exchanges that a problem's card shows in place: the last, which confirmed it.
func (c card) Inline() []*exchange {
	if !c.Serious() {
		return nil
	}
	return c.Cited[max(0, len(c.Cited)-mostInline):]
}

// Links returns the other exchanges, which the card links to.
func (c card) Links() []*exchange { return c.Cited[:min(len(c.Cited)-len(c.Inline()), mostLinks)] }

// Unlinked counts the exchanges that are left.
func (c card) Unlinked() int { return len(c.Cited) - len(c.Inline()) - len(c.Links()) }

// Numbers returns the finding's metrics as text.
func (c card) Numbers() (list []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Metrics)) {
		list = append(list, name+" = "+strconv.FormatFloat(c.Metrics[name], 'f', -1, 64))
	}
	return list
}

// A section is one group's findings.
type section struct {
	Name, Count, Score string
	Status             probes.Status
	Cards              []card
}

// Sections returns the groups in their usual order, then any of an embedder's own.
func (p *page) Sections() (sections []section) {
	groups := probes.Groups()
	for _, f := range p.Results {
		if !slices.Contains(groups, f.Group) {
			groups = append(groups, f.Group)
		}
	}
	for _, g := range groups {
		findings := where(p.Results, func(f *probes.Finding) bool { return f.Group == g })
		if len(findings) == 0 {
			continue
		}
		s := section{Name: p.GroupName(g), Count: p.count(findings), Status: probes.Worst(findings...).Status}
		if score, ok := p.Verdict.GroupScores[g]; ok {
			s.Score = p.say("%.0f of 100", score)
		}
		for _, f := range findings {
			s.Cards = append(s.Cards, p.Card(f))
		}
		sections = append(sections, s)
	}
	return sections
}

// Signed returns the findings that list checks of signed evidence.
func (p *page) Signed() []probes.Finding {
	return where(p.Results, func(f *probes.Finding) bool { return len(f.Checks) > 0 })
}

// Checked returns a check's badge.
func (p *page) Checked(c evidence.Check) templates.Badge {
	switch {
	case c.Outcome == evidence.Failed:
		return templates.Status(p.phrases, probes.Fail)
	case c.Outcome == evidence.Passed && c.Warning:
		return templates.Status(p.phrases, probes.Warn)
	case c.Outcome == evidence.Passed:
		return templates.Status(p.phrases, probes.Pass)
	case c.Warning:
		return templates.Status(p.phrases, probes.Error)
	}
	return templates.Status(p.phrases, probes.Skip)
}

// CheckTitle returns a check's name in the page's language.
func (p *page) CheckTitle(c evidence.Check) string { return c.Title(p.phrases) }

// A ladder is the trust tiers, and the one that the evidence supports.
type ladder struct {
	*probes.Finding
	Names   []string
	Reached int
}

// Tier returns nil for a lane that publishes no Tensorseed claim.
func (p *page) Tier() *ladder {
	f := p.Result("tensorseed_tier")
	if f == nil {
		return nil
	}
	level, ok := f.Metrics["tier"]
	if !ok {
		return nil
	}
	return &ladder{f, []string{p.say("Listed"), p.say("Claimed"), p.say("Signed"), p.say("Wallet bound"), p.say("Spot checked")}, int(level)}
}
