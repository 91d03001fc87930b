package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/llmverify/llm-verify/internal/market"
)

// Who may call a route. An operator may call all.
var (
	operators = []market.Scope{market.Operator}
	gateways  = []market.Scope{market.Operator, market.Gateway}
	everyone  = []market.Scope{market.Operator, market.Gateway, market.Seller}
)

// An api registers routes. Each goes through [route], so none is left without a check of its caller.
type api struct {
	*Server
	huma huma.API
	tag  string
}

func (w *Server) addAPI() {
	config := huma.DefaultConfig("llm-verify marketplace service", "1")
	config.Info.Description = "Keeps lanes off the market until they pass a gate, and then samples them unannounced. " +
		"Each route's security lists the scopes of the tokens that may call it."
	// Huma's own routes would need no token.
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	a := &api{Server: w, huma: humago.New(w.mux, config)}
	for _, group := range []struct {
		tag string
		add func()
	}{{"Lanes", a.lanes}, {"Runs", a.runs}, {"Market", a.market}, {"Models", a.models}, {"Review", a.review}, {"Service", a.administration}} {
		a.tag = group.tag
		group.add()
	}
	w.mux.HandleFunc("/v1/", func(rw http.ResponseWriter, r *http.Request) {
		const reason = "no route has this method and path; /v1/openapi.json lists them, and a slash in a name is written %2F"
		_ = huma.WriteErr(a.huma, humago.NewContext(&huma.Operation{}, r, rw), http.StatusNotFound, reason) // the caller has gone
	})
}

type callerKey struct{}

// A reply is a route's answer. With no status it is 200.
type reply[T any] struct {
	Status int
	Body   T
}

func ok[T any](body T, err error) (*reply[T], error) { return &reply[T]{http.StatusOK, body}, err }

func made[T any](body T, created bool, err error) (*reply[T], error) {
	if created {
		return &reply[T]{http.StatusCreated, body}, err
	}
	return ok(body, err)
}

// route adds a route, given as "METHOD /path operation-id", for the holders of tokens with some scopes.
func route[In, Out any](a *api, line, summary string, scopes []market.Scope, handle func(context.Context, *market.Token, *In) (*Out, error), options ...func(*huma.Operation)) {
	parts := strings.Fields(line)
	op := huma.Operation{
		Method: parts[0], Path: parts[1], OperationID: parts[2], Summary: summary, Tags: []string{a.tag},
		BodyReadTimeout: time.Minute, Middlewares: huma.Middlewares{a.admit(scopes)},
	}
	for _, scope := range scopes {
		op.Security = append(op.Security, map[string][]string{"token": {string(scope)}})
	}
	for _, set := range options {
		set(&op)
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, ctx.Value(callerKey{}).(*market.Token), in)
		if err != nil {
			r := a.refusal(ctx, err)
			return nil, huma.NewError(r.Status, r.Reason)
		}
		return out, nil
	})
}

func upTo(bytes int64) func(*huma.Operation) {
	return func(op *huma.Operation) { op.MaxBodyBytes = bytes }
}

func creates(op *huma.Operation) { op.DefaultStatus = http.StatusCreated }

// admit checks the caller before the body is read.
func (a *api) admit(scopes []market.Scope) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		scheme, secret, _ := strings.Cut(ctx.Header("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			secret = ""
		}
		by, err := a.service.Authenticate(ctx.Context(), strings.TrimSpace(secret))
		if err == nil && !slices.Contains(scopes, by.Scope) {
			err = &market.Refusal{Status: http.StatusForbidden, Reason: fmt.Sprintf("this needs a token with one of the scopes %s, and yours has %s", scopes, by.Scope)}
		}
		if err == nil {
			next(huma.WithValue(ctx, callerKey{}, by))
			return
		}
		r := a.refusal(ctx.Context(), err)
		if r.Status == http.StatusUnauthorized {
			ctx.SetHeader("WWW-Authenticate", "Bearer")
		}
		_ = huma.WriteErr(a.huma, ctx, r.Status, r.Reason) // the caller has gone
	}
}

// Huma quotes the value that it refuses, which can be a whole body with its credentials.
func init() { //nolint:gochecknoinits // Huma takes its error's form from a variable.
	plain := huma.NewError
	huma.NewError = func(status int, message string, errs ...error) huma.StatusError {
		for _, err := range errs {
			if detail, ok := err.(*huma.ErrorDetail); ok { //nolint:errorlint // They are not wrapped.
				detail.Value = nil
			}
		}
		return plain(status, message, errs...)
	}
}
