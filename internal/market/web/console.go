package web

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/templates"
)

const (
	htmlType    = "text/html; charset=utf-8"
	cookieName  = "llm_verify_session"
	largestForm = 32 << 10
)

// A visit is an operator's request to the console.
type visit struct {
	*Server
	http.ResponseWriter
	probes.Phrases
	r  *http.Request
	by *market.Token
}

// consoleRoutes are for operators who have signed in.
func consoleRoutes() map[string]func(*visit) error {
	return map[string]func(*visit) error{
		"GET /{$}":              (*visit).lanes,
		"GET /lanes/{id}":       (*visit).lane,
		"POST /lanes/{id}":      (*visit).decide,
		"GET /runs/{id}":        (*visit).run,
		"GET /models":           (*visit).models,
		"GET /models/{name...}": (*visit).model,
		"GET /review":           (*visit).review,
		"POST /release":         (*visit).release,
		"POST /sign-out":        (*visit).signOut,
	}
}

func (w *Server) addConsole() {
	sameOrigin := http.NewCrossOriginProtection()
	handle := func(pattern string, serve func(*visit) error) {
		w.mux.Handle(pattern, sameOrigin.Handler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(rw, r.Body, largestForm)
			v := &visit{Server: w, ResponseWriter: rw, Phrases: w.service.Phrases(), r: r}
			if err := serve(v); err != nil {
				v.fail(err)
			}
		})))
	}
	handle("POST /sign-in", (*visit).signIn)
	for pattern, serve := range consoleRoutes() {
		handle(pattern, func(v *visit) (err error) {
			var session string
			if cookie, err := v.r.Cookie(cookieName); err == nil {
				session = cookie.Value
			}
			if v.by, err = w.service.Session(v.r.Context(), session); err != nil {
				return err
			}
			return serve(v)
		})
	}
}

// A frame is what every page is given.
type frame struct {
	Section, Notice string
	By              *market.Token
	Now             time.Time
	// Here is the page's own address, for a form to come back to.
	Here string
	Page any
}

func (v *visit) show(status int, section, file string, page any) error {
	var b bytes.Buffer
	data := frame{section, v.Notice, v.by, v.service.Now(), v.r.URL.RequestURI(), page}
	if err := templates.Render(&b, v.service.Lang(), data, "console.html", "console_"+file+".html"); err != nil {
		return err
	}
	v.Header().Set("Content-Type", htmlType)
	v.Header().Set("Content-Security-Policy", templates.Policy+"; frame-ancestors 'none'")
	v.WriteHeader(status)
	_, _ = b.WriteTo(v) // the visitor has gone
	return nil
}

// fail shows an error or, to a visitor with no session, the form to sign in.
func (v *visit) fail(err error) {
	r := v.refusal(v.r.Context(), err)
	reason := r.In(v.Phrases)
	first, size := utf8.DecodeRuneInString(reason)
	page := struct{ Problem, Back string }{v.Say("%s.", string(unicode.ToUpper(first))+reason[size:]), v.back()}
	file, reading := "problem", v.r.Method != http.MethodPost
	switch {
	case v.by == nil && r.Status/100 == 4:
		if file = "sign_in"; reading {
			page.Problem, page.Back = "", v.r.URL.RequestURI()
		} else if r.Status == http.StatusUnauthorized {
			page.Problem = v.Say("That token is not valid, or your session has ended.")
		}
	case reading && r.Status == http.StatusNotFound:
		page.Problem = v.Say("There is nothing at this address.")
	}
	if v.show(r.Status, "", file, page) != nil {
		http.Error(v, r.Reason, r.Status)
	}
}

// back returns the page that a form asks to return to, if it is one of ours.
func (v *visit) back() string {
	to := v.r.PostFormValue("back")
	if u, err := url.Parse(to); err != nil || u.Host != "" || !strings.HasPrefix(to, "/") || strings.HasPrefix(to, "//") || strings.Contains(to, `\`) {
		return "/"
	}
	return to
}

func (v *visit) goBack() error {
	http.Redirect(v, v.r, v.back(), http.StatusSeeOther)
	return nil
}

func (v *visit) setSession(value string, seconds int) {
	http.SetCookie(v, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (v *visit) signIn() error {
	secret := strings.TrimSpace(v.r.PostFormValue("token"))
	by, err := v.service.Authenticate(v.r.Context(), secret)
	if err != nil {
		return err
	}
	if by.Scope != market.Operator {
		return market.Refuse(http.StatusForbidden, "the console needs an operator's token")
	}
	v.setSession(v.service.NewSession(secret), int(market.SessionLife.Seconds()))
	return v.goBack()
}

func (v *visit) signOut() error {
	v.setSession("", -1)
	return v.goBack()
}

func (v *visit) decide() error {
	ctx, reason := v.r.Context(), v.r.PostFormValue("reason")
	l, err := v.service.Lane(ctx, v.by, v.r.PathValue("id"))
	switch act := v.r.PostFormValue("act"); {
	case err != nil:
	case act == "reinstate":
		_, err = v.service.Reinstate(ctx, v.by, l.ID, reason)
	case act == "withdraw":
		_, err = v.service.Withdraw(ctx, v.by, l.ID, reason)
	case act == "hold":
		_, err = v.service.Hold(ctx, v.by, l.Owner, reason)
	default:
		err = market.Refuse(http.StatusBadRequest, "choose reinstate, withdraw or hold")
	}
	if err != nil {
		return err
	}
	return v.goBack()
}

func (v *visit) release() error {
	if err := v.service.Release(v.r.Context(), v.by, v.r.PostFormValue("owner"), v.r.PostFormValue("reason")); err != nil {
		return err
	}
	return v.goBack()
}

func (v *visit) run() error {
	d, err := v.report(v.r.Context(), v.by, &reportQuery{ID: v.r.PathValue("id"), Format: "html"})
	if err != nil {
		return err
	}
	v.Header().Set("Content-Type", d.Type)
	v.Header().Set("Content-Security-Policy", d.Policy)
	_, _ = v.Write(d.Body) // the visitor has gone
	return nil
}
