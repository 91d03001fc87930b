package web

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/llmverify/llm-verify/internal/browsertest"
	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/demo"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
)

// A stoppable clock lets a demo run until it has something to show, and then holds it still.
type stoppable struct {
	market.Clock
	at atomic.Pointer[time.Time]
}

func (c *stoppable) Now() time.Time {
	if at := c.at.Load(); at != nil {
		return *at
	}
	return c.Clock.Now()
}

func (c *stoppable) Real(d time.Duration) time.Duration {
	if c.at.Load() != nil {
		return d
	}
	return c.Clock.Real(d)
}

const hostile = `"><img src=x onerror=alert(1)><script>alert(2)</script>`

// A tour is a browser before a demo that has withdrawn a cheat. One more lane, odd, has hostile names.
type tour struct {
	*site
	*browsertest.Browser
	t     *testing.T
	cheat market.Lane
	odd   string
}

func newTour(t *testing.T, lang string) *tour {
	testenv.Program(t, "chromium")
	var simulated *demo.Demo
	var clock stoppable
	s := newSite(t, func(cfg *market.Config) {
		simulated = demo.New(cfg)
		clock.Clock, cfg.Clock, cfg.Lang = cfg.Clock, &clock, lang
		// On a slow machine the demo's clock outruns its samples, and every lane would go to review as stale.
		cfg.LongestGap, cfg.PayoutHold = 30*cfg.LongestGap, 30*cfg.PayoutHold
	})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- simulated.Run(ctx, s.Service) }()
	cheat := s.reach(market.LaneID("switches-after-gate", "simulated", sim.DefaultModel), market.Withdrawn)
	clock.at.Store(new(clock.Now()))
	stop()
	markettest.Check(t, <-ended)
	return &tour{s, browsertest.Start(t), t, cheat, s.register(market.Offer{Owner: hostile, Device: hostile, Provider: hostile, Model: hostile})}
}

// says checks that the page holds some texts, or their translations.
func (o *tour) says(wanted ...string) {
	o.t.Helper()
	for _, want := range wanted {
		if want = o.Phrases().Say(want); !strings.Contains(o.Text(), want) {
			o.t.Fatalf("the page lacks %q:\n%s", want, o.Text())
		}
	}
}

// submit fills in a form's field and presses a button, and waits for the next page.
func (o *tour) submit(field, text, button string) {
	o.t.Helper()
	browsertest.Eval[bool](o.Browser, `document.body.classList.add("old"), true`)
	o.Do(chromedp.SendKeys(chromedp.CSS(field), text), chromedp.Click(chromedp.CSS(button)), chromedp.WaitReady(chromedp.CSS("body:not(.old) footer")))
}

func (o *tour) inspect(name string) {
	o.t.Helper()
	o.CheckAccessible()
	o.Photograph("console-" + o.Lang() + "-" + name)
}

func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	for _, lang := range []string{"en", "zh"} {
		t.Run(lang, func(t *testing.T) {
			o := newTour(t, lang)
			o.signIn()
			o.read()
			o.decide()
			o.Do(chromedp.Click(chromedp.CSS("nav button")), chromedp.WaitReady(chromedp.CSS("[name=token]")))
		})
	}
}

func (o *tour) signIn() {
	o.Visit(o.url + "/review")
	o.submit("[name=token]", "lv_wrong", "main button")
	o.says("That token is not valid, or your session has ended.")
	o.inspect("sign-in")
	o.submit("[name=token]", o.as[market.Operator].Token, "main button")
	o.says("on call", "switches-after-gate", "The model has no source, is not named for a repository and is not a known vendor's.")
}

func (o *tour) read() {
	for _, page := range []struct {
		name, path, says string
		dots             int
	}{
		{"lanes", "/", hostile, 0},
		{"models", "/models", "house-blend-7b", 0},
		{"lane", "/lanes/" + o.cheat.ID, "e-value", 1},
		{"peers", "/models/" + sim.DefaultModel, "accuracy on easy questions", 3},
		{"problem", "/lanes/lane_none", "There is nothing at this address.", 0},
		{"", "/review", hostile, 0},
		{"", "/lanes/" + o.odd, hostile, 0},
		{"", modelPath(hostile), hostile, 0},
		{"", "/runs/" + o.cheat.Cause, "Fail", 0},
	} {
		o.Visit(o.url + page.path)
		o.says(page.says)
		if o.CheckInert(); page.name != "" {
			o.inspect(page.name)
		}
		if dots := browsertest.Eval[int](o.Browser, `document.querySelectorAll(".plot circle").length`); dots < page.dots {
			o.t.Errorf("%s plots %d points", page.path, dots)
		}
		if lang := browsertest.Eval[string](o.Browser, `document.documentElement.lang`); !strings.HasPrefix(lang, o.Lang()) {
			o.t.Errorf("%s is in %s", page.path, lang)
		}
	}
	o.Visit(o.url + "/?state=withdrawn")
	o.submit("[name=q]", "SWITCHES gpt", "[role=search] button")
	if rows := browsertest.Eval[[]string](o.Browser, `[...document.querySelectorAll("tbody a")].map(a => a.innerText)`); len(rows) != 1 || rows[0] != o.cheat.Device {
		o.t.Errorf("the search found %q", rows)
	}
}

func (o *tour) decide() {
	act := func(lane, act, reason string) {
		o.submit("#"+lane+" [name=reason]", reason, "#"+lane+" [value="+act+"]")
	}
	o.Visit(o.url + "/review")
	act(o.cheat.ID, "hold", " ")
	o.says("Not done", "2,000")
	o.Visit(o.url + "/review")
	act(o.cheat.ID, "hold", "Seen the report.")
	o.says("Seen the report.")
	o.inspect("review")
	o.submit(".hold [name=reason]", "Paid back.", ".hold button")
	o.says("None. No verdict holds earnings; only an operator can.")
	act(o.odd, "withdraw", "Not a model.")
	o.reach(o.odd, market.Withdrawn)
	act(o.cheat.ID, "reinstate", "One more chance.")
	o.Visit(o.url + "/lanes/" + o.cheat.ID)
	o.says("operator.reinstate "+o.Phrases().Say("by %s", "on call"), "One more chance.")
	if holds := markettest.Get(markettest.List[market.Hold](o.t.Context(), o.as[market.Gateway], "/v1/holds"))(o.t); len(holds) > 0 {
		o.t.Errorf("still held: %+v", holds[0])
	}
}
