// Package browsertest opens our pages in a real browser.
//
// Call [Start] once in a test, then [Browser.Show] or [Browser.Visit] and the
// checks. It needs chromium on PATH, and [Browser.CheckAccessible] needs
// axe-core in a directory on NODE_PATH.
package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/llmverify/llm-verify/internal/testenv"
)

// A Browser is one tab. It ignores a page's Content-Security-Policy, so that a
// test shows that the escaping holds by itself.
type Browser struct {
	t   testing.TB
	ctx context.Context

	mu        sync.Mutex
	requested []string
}

// Start starts a browser, which ends with the test. It reaches no host but this machine.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)
	ctx, stopClock := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { stopTab(); stopBrowser(); stopClock() })
	b := &Browser{t: t, ctx: ctx}
	b.check(chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "data:") {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requested = append(b.requested, e.Request.URL)
		}
	}))
	_, err := chromedp.Call(ctx, page.SetBypassCSP, page.SetBypassCSPParams{Enabled: true})
	b.check(err)
	return b
}

func (b *Browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("browser: %v", err)
	}
}

// Do runs actions, such as clicks.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, actions...))
}

// Eval returns the value of a JavaScript expression or promise.
func Eval[T any](b *Browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	b.check(err)
	return value
}

// Visit loads an address on a server that the test started.
func (b *Browser) Visit(address string) {
	b.t.Helper()
	b.mu.Lock()
	b.requested = nil
	b.mu.Unlock()
	b.Do(chromedp.Navigate(address))
}

// Show opens a page from a file, as its reader would.
func (b *Browser) Show(html []byte) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "page.html")
	b.check(os.WriteFile(path, html, 0o600))
	b.Visit((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())
}

// Unfold opens every folded part of the page.
func (b *Browser) Unfold() {
	b.t.Helper()
	Eval[bool](b, `document.querySelectorAll("details").forEach(d => d.open = true), true`)
}

// Text returns the text that a reader sees.
func (b *Browser) Text() string {
	b.t.Helper()
	return Eval[string](b, `document.body.innerText`)
}

// CheckInert fails the test if the page loaded anything besides itself, or
// holds a script, a handler, embedded content or a link to another site.
func (b *Browser) CheckInert() {
	b.t.Helper()
	active := Eval[[]string](b, `[...document.querySelectorAll("*")].filter(e =>
		e.matches('script:not([type="application/json"]), iframe, object, embed, img, base, meta[http-equiv=refresh], body style') ||
		e.getAttributeNames().some(name => name.startsWith("on")) ||
		e.matches("a[href]") && (e.protocol != location.protocol || e.host != location.host)
	).map(e => e.outerHTML.slice(0, 200))`)
	for _, element := range active {
		b.t.Errorf("the page holds active content: %s", element)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requested) != 1 {
		b.t.Errorf("the page should load only itself, and loaded %q", b.requested)
	}
}

// A look is one way in which a page is read.
type look struct {
	name, scheme string
	width        int64
}

var looks = []look{{"light", "light", 1100}, {"dark", "dark", 1100}, {"phone", "light", 375}}

func (b *Browser) set(l look) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(l.width, 800))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: l.scheme}},
	})
	b.check(err)
}

// CheckAccessible fails the test on a serious or critical violation that
// axe-core finds in light, in dark or on a phone, and on a page wider than its window.
func (b *Browser) CheckAccessible() {
	b.t.Helper()
	Eval[bool](b, b.axe()+";true")
	for _, l := range looks {
		b.set(l)
		violations := Eval[[]string](b, `axe.run({resultTypes: ["violations"], preload: false}).then(r => r.violations
			.filter(v => ["serious", "critical"].includes(v.impact))
			.map(v => v.id + ": " + v.nodes[0].html.slice(0, 200) + "\n" + v.nodes[0].failureSummary))`)
		for _, v := range violations {
			b.t.Errorf("%s: %s", l.name, v)
		}
		if over := Eval[int](b, `document.documentElement.scrollWidth - innerWidth`); over > 0 {
			b.t.Errorf("%s: the page is %d pixels wider than its window", l.name, over)
		}
	}
}

func (b *Browser) axe() string {
	b.t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("NODE_PATH")) {
		if source, err := os.ReadFile(filepath.Join(dir, "axe-core", "axe.min.js")); err == nil {
			return string(source)
		}
	}
	testenv.Missing(b.t, "needs axe-core: npm install --prefix DIR axe-core, and set NODE_PATH to DIR/node_modules")
	return ""
}

// Photograph saves the page in light, in dark, on a phone and as printed, if
// LLM_VERIFY_TEST_SCREENSHOTS names a directory.
func (b *Browser) Photograph(name string) {
	b.t.Helper()
	dir := os.Getenv("LLM_VERIFY_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	b.check(os.MkdirAll(dir, 0o755))
	save := func(file string, action chromedp.Action[[]byte]) {
		data, err := chromedp.Run(b.ctx, action)
		b.check(err)
		b.check(os.WriteFile(filepath.Join(dir, file), data, 0o644))
	}
	for _, l := range looks {
		b.set(l)
		save(fmt.Sprintf("%s-%s.png", name, l.name), chromedp.FullScreenshot(100))
	}
	save(name+".pdf", chromedp.PrintToPDF(chromedp.PDFPaper(chromedp.PaperA4)))
}
