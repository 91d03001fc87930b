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

func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	b := browsertest.Start(t)
	var simulated *demo.Demo
	var clock stoppable
	s := newSite(t, func(cfg *market.Config) {
		simulated = demo.New(cfg)
		clock.Clock, cfg.Clock = cfg.Clock, &clock
	})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- simulated.Run(ctx, s.Service) }()
	cheat := s.reach(market.LaneID("switches-after-gate", "simulated", sim.DefaultModel), market.Withdrawn)
	clock.at.Store(new(clock.Now()))
	stop()
	check(t, <-ended)
	const hostile = `"><img src=x onerror=alert(1)><script>alert(2)</script>`
	odd := s.register(market.Offer{Owner: hostile, Device: hostile, Provider: hostile, Model: hostile})

	says := func(wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			// A click's page may still be on its way.
			for end := time.Now().Add(time.Minute); !strings.Contains(b.Text(), want); time.Sleep(100 * time.Millisecond) {
				if time.Now().After(end) {
					t.Fatalf("the page lacks %q:\n%s", want, b.Text())
				}
			}
		}
	}
	// submit fills in a form's field and presses a button, and waits for the next page.
	submit := func(field, text, button string) {
		t.Helper()
		browsertest.Eval[bool](b, `document.body.classList.add("old"), true`)
		b.Do(chromedp.SendKeys(chromedp.CSS(field), text), chromedp.Click(chromedp.CSS(button)), chromedp.WaitReady(chromedp.CSS("body:not(.old) footer")))
	}
	b.Visit(s.url + "/review")
	b.CheckAccessible()
	submit("[name=token]", "lv_wrong", "main button")
	says("not valid")
	submit("[name=token]", s.as[market.Operator].Token, "main button")
	says("Signed in as on call", "switches-after-gate", "has no source")

	for name, page := range map[string]struct{ path, says string }{
		"lanes": {"/", hostile}, "review": {"/review", hostile}, "models": {"/models", "openings"},
		"lane": {"/lanes/" + cheat.ID, "e-value"}, "peers": {"/models/" + sim.DefaultModel, "accuracy on easy questions"},
		"": {"/lanes/" + odd, hostile}, "/": {modelPath(hostile), hostile},
	} {
		b.Visit(s.url + page.path)
		says(page.says)
		if b.CheckInert(); len(name) > 1 {
			b.CheckAccessible()
			b.Photograph("console-" + name)
		}
		if dots := browsertest.Eval[int](b, `document.querySelectorAll(".plot circle").length`); name == "lane" && dots < 1 || name == "peers" && dots < 10 {
			t.Errorf("the %s page plots %d points", name, dots)
		}
	}
	b.Visit(s.url + "/runs/" + cheat.Cause)
	says("does not answer as the reference does")

	b.Visit(s.url + "/?state=withdrawn")
	submit("[name=q]", "SWITCHES gpt", "[role=search] button")
	if rows := browsertest.Eval[[]string](b, `[...document.querySelectorAll("tbody a")].map(a => a.innerText)`); len(rows) != 1 || rows[0] != cheat.Device {
		t.Errorf("the search found %q", rows)
	}

	b.Visit(s.url + "/review")
	submit("#"+cheat.ID+" [name=reason]", "Seen the report.", "#"+cheat.ID+" [value=hold]")
	says("Held by on call", "Seen the report.")
	submit(".hold [name=reason]", "Paid back.", ".hold button")
	says("No verdict holds earnings")
	submit("#"+odd+" [name=reason]", "Not a model.", "#"+odd+" [value=withdraw]")
	s.reach(odd, market.Withdrawn)
	submit("#"+cheat.ID+" [name=reason]", "One more chance.", "#"+cheat.ID+" [value=reinstate]")
	b.Visit(s.url + "/lanes/" + cheat.ID)
	says("operator.reinstate by on call", "One more chance.")
	if holds := get(markettest.List[market.Hold](t.Context(), s.as[market.Gateway], "/v1/holds"))(t); len(holds) > 0 {
		t.Errorf("still held: %+v", holds[0])
	}
	b.Do(chromedp.Click(chromedp.CSS("nav button")), chromedp.WaitReady(chromedp.CSS("[name=token]")))
}
