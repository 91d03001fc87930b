package web

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/templates"
)

// The inputs that routes share.
type (
	caller = *market.Token
	none   struct{}
	byID   struct {
		ID string `path:"id"`
	}
	byName struct {
		Name string `path:"name" maxLength:"200" doc:"Write a slash in it as %2F."`
	}
	ofLane struct {
		Lane string `query:"lane"`
		market.Paging
	}
	with[T any] struct{ Body T }

	// A Reason is why someone acts. It is recorded with the name of their token.
	Reason struct {
		Reason string `json:"reason" minLength:"1" maxLength:"2000"`
	}
	act struct {
		ID   string `path:"id"`
		Body Reason
	}
)

// A document is a reply that is already encoded.
type document struct {
	Type   string `header:"Content-Type"`
	Policy string `header:"Content-Security-Policy"`
	Body   []byte
}

func (a *api) lanes() {
	s := a.service
	route(a, "POST /v1/lanes register-lane", "Register a lane and begin its gate. A lane that is known answers 200, and takes the gate again if anything differs", gateways,
		func(ctx context.Context, by caller, in *with[market.Registration]) (*reply[*market.Lane], error) {
			return made(s.Register(ctx, by, in.Body))
		}, creates)
	route(a, "GET /v1/lanes list-lanes", "List lanes", everyone,
		func(ctx context.Context, by caller, in *market.LaneQuery) (*reply[market.Page[market.Lane]], error) {
			return ok(s.Lanes(ctx, by, *in))
		})
	route(a, "GET /v1/lanes/{id} get-lane", "Read a lane", everyone,
		func(ctx context.Context, by caller, in *byID) (*reply[*market.Lane], error) {
			return ok(s.Lane(ctx, by, in.ID))
		})
	route(a, "POST /v1/lanes/{id}/gate gate-lane", "Take the gate again", everyone,
		func(ctx context.Context, by caller, in *byID) (*reply[*market.Lane], error) {
			return ok(s.Regate(ctx, by, in.ID))
		})
	route(a, "DELETE /v1/lanes/{id} retire-lane", "Stop offering a lane", everyone,
		func(ctx context.Context, by caller, in *byID) (*reply[*market.Lane], error) {
			return ok(s.Retire(ctx, by, in.ID))
		})
}

type reportQuery struct {
	ID     string `path:"id"`
	Format string `query:"format" enum:"json,html" default:"json"`
	Reveal bool   `query:"reveal" doc:"Keep the reference's items whole. Only an operator may."`
}

func (a *api) runs() {
	s := a.service
	route(a, "GET /v1/runs list-runs", "List runs, newest first. A seller sees a sample only once it is over", everyone,
		func(ctx context.Context, by caller, in *ofLane) (*reply[market.Page[market.Run]], error) {
			return ok(s.Runs(ctx, by, in.Lane, in.Paging))
		})
	route(a, "GET /v1/runs/{id} get-run", "Read a run's progress or verdict", everyone,
		func(ctx context.Context, by caller, in *byID) (*reply[*market.Run], error) {
			return ok(s.Run(ctx, by, in.ID))
		})
	route(a, "GET /v1/runs/{id}/report get-report", "Download a run's report, which `llm-verify replay` reads", everyone, a.report)
	route(a, "GET /v1/runs/{id}/reference get-run-reference", "Download the private items that a run was given", operators,
		func(ctx context.Context, by caller, in *byID) (*document, error) {
			f, err := s.RunReference(ctx, by, in.ID)
			if err != nil {
				return nil, err
			}
			return asJSON(f)
		})
	route(a, "POST /v1/runs/{id}/appeal appeal-run", "Appeal the run that withdrew a lane: it is replayed, and then goes to an operator", everyone,
		func(ctx context.Context, by caller, in *act) (*reply[*market.Appeal], error) {
			return ok(s.Appeal(ctx, by, in.ID, in.Body.Reason))
		})
}

func (w *Server) report(ctx context.Context, by caller, in *reportQuery) (*document, error) {
	r, err := w.service.Report(ctx, by, in.ID, in.Reveal)
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	kind, write := "application/json", r.WriteJSON
	if in.Format == "html" {
		kind, write = htmlType, r.WriteHTML
	}
	err = write(&b)
	return &document{kind, templates.Policy, b.Bytes()}, err
}

func asJSON(v any) (*document, error) {
	body, err := json.MarshalIndent(v, "", "  ")
	return &document{Type: "application/json", Body: append(body, '\n')}, err
}

// largestSale holds a long prompt with images, and its reply.
const largestSale = 32 << 20

func (a *api) market() {
	type listingQuery struct {
		Model string `query:"model"`
		market.Paging
	}
	type TrafficReport struct {
		Lanes []market.Traffic `json:"lanes" maxItems:"10000"`
	}
	s := a.service
	route(a, "GET /v1/listing get-listing", "List the lanes on the market, by model and then in routing order", gateways,
		func(ctx context.Context, _ caller, in *listingQuery) (*reply[market.Page[market.Entry]], error) {
			return ok(s.Listing(ctx, in.Model, in.Paging))
		})
	route(a, "POST /v1/traffic report-traffic", "Report buyers' requests that you do not settle here", gateways,
		func(ctx context.Context, _ caller, in *with[TrafficReport]) (*none, error) {
			return nil, s.ReportTraffic(ctx, in.Body.Lanes)
		})
	route(a, "POST /v1/settlements settle", "Meter one request and record what it settles at. A repeat answers 200 with the first result", gateways,
		func(ctx context.Context, _ caller, in *with[market.Sale]) (*reply[*market.Settlement], error) {
			return made(s.Settle(ctx, in.Body))
		}, creates, upTo(largestSale))
	route(a, "GET /v1/settlements/{id} get-settlement", "Read a settlement", gateways,
		func(ctx context.Context, _ caller, in *byID) (*reply[*market.Settlement], error) {
			return ok(s.Settlement(ctx, in.ID))
		})
}

func (a *api) models() {
	type settings struct {
		Name string `path:"name" maxLength:"200" doc:"Write a slash in it as %2F."`
		Body market.ModelSettings
	}
	type upload struct {
		Name    string `path:"name" maxLength:"200" doc:"Write a slash in it as %2F."`
		RawBody []byte `contentType:"application/octet-stream"`
	}
	s := a.service
	route(a, "GET /v1/models list-models", "List models, with their peer profiles", gateways,
		func(ctx context.Context, _ caller, in *market.Paging) (*reply[market.Page[market.Model]], error) {
			return ok(s.Models(ctx, *in))
		})
	route(a, "GET /v1/models/{name} get-model", "Read a model", gateways,
		func(ctx context.Context, _ caller, in *byName) (*reply[*market.Model], error) {
			return ok(s.Model(ctx, in.Name))
		})
	route(a, "PUT /v1/models/{name} set-model", "Replace a model's settings", operators,
		func(ctx context.Context, _ caller, in *settings) (*reply[*market.Model], error) {
			return ok(s.SetModel(ctx, in.Name, in.Body))
		})
	route(a, "PUT /v1/models/{name}/reference set-reference", "Replace a model's references with a file from `llm-verify enrol`", operators,
		func(ctx context.Context, _ caller, in *upload) (*reply[*market.Model], error) {
			return ok(s.SetReference(ctx, in.Name, in.RawBody))
		}, upTo(reference.MaxSize))
}

func (a *api) review() {
	type onOwner struct {
		Owner string `path:"owner"`
		Body  Reason
	}
	type holdQuery struct {
		Owner string `query:"owner"`
		market.Paging
	}
	s := a.service
	route(a, "POST /v1/lanes/{id}/withdraw withdraw-lane", "Take a lane off the market, or confirm that it stays off", operators,
		func(ctx context.Context, by caller, in *act) (*reply[*market.Lane], error) {
			return ok(s.Withdraw(ctx, by, in.ID, in.Body.Reason))
		})
	route(a, "POST /v1/lanes/{id}/reinstate reinstate-lane", "Undo a withdrawal, or clear a review", operators,
		func(ctx context.Context, by caller, in *act) (*reply[*market.Lane], error) {
			return ok(s.Reinstate(ctx, by, in.ID, in.Body.Reason))
		})
	route(a, "GET /v1/holds list-holds", "List the owners whose earnings are held", gateways,
		func(ctx context.Context, _ caller, in *holdQuery) (*reply[market.Page[market.Hold]], error) {
			return ok(s.Holds(ctx, in.Owner, in.Paging))
		})
	route(a, "PUT /v1/holds/{owner} hold", "Hold an owner's unreleased earnings", operators,
		func(ctx context.Context, by caller, in *onOwner) (*reply[*market.Hold], error) {
			return ok(s.Hold(ctx, by, in.Owner, in.Body.Reason))
		})
	route(a, "POST /v1/holds/{owner}/release release", "End a hold", operators,
		func(ctx context.Context, by caller, in *onOwner) (*none, error) {
			return nil, s.Release(ctx, by, in.Owner, in.Body.Reason)
		})
}

func (a *api) administration() {
	s := a.service
	route(a, "GET /v1/events list-events", "List events, newest first", gateways,
		func(ctx context.Context, _ caller, in *ofLane) (*reply[market.Page[market.Event]], error) {
			return ok(s.Events(ctx, in.Lane, in.Paging))
		})
	route(a, "POST /v1/webhooks add-webhook", "Have events sent to an address", operators,
		func(ctx context.Context, _ caller, in *with[market.Subscription]) (*reply[*market.Webhook], error) {
			hook, err := s.Subscribe(ctx, in.Body)
			return made(hook, true, err)
		}, creates)
	route(a, "GET /v1/webhooks list-webhooks", "List webhooks", operators,
		func(ctx context.Context, _ caller, in *market.Paging) (*reply[market.Page[market.Webhook]], error) {
			return ok(s.Webhooks(ctx, *in))
		})
	route(a, "DELETE /v1/webhooks/{id} remove-webhook", "Remove a webhook", operators,
		func(ctx context.Context, _ caller, in *byID) (*none, error) { return nil, s.Unsubscribe(ctx, in.ID) })
	route(a, "POST /v1/tokens add-token", "Make a token", operators,
		func(ctx context.Context, _ caller, in *with[market.Grant]) (*reply[*market.Token], error) {
			token, err := s.NewToken(ctx, in.Body)
			return made(token, true, err)
		}, creates)
	route(a, "GET /v1/tokens list-tokens", "List tokens", operators,
		func(ctx context.Context, _ caller, in *market.Paging) (*reply[market.Page[market.Token]], error) {
			return ok(s.Tokens(ctx, *in))
		})
	route(a, "DELETE /v1/tokens/{id} revoke-token", "Revoke a token", operators,
		func(ctx context.Context, _ caller, in *byID) (*none, error) { return nil, s.RevokeToken(ctx, in.ID) })
	route(a, "GET /v1/openapi.json get-openapi", "Read this description", everyone,
		func(context.Context, caller, *none) (*document, error) { return asJSON(a.huma.OpenAPI()) })

	metrics := promhttp.HandlerFor(s.Metrics(), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	route(a, "GET /metrics get-metrics", "Read Prometheus metrics", gateways,
		func(context.Context, caller, *none) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(ctx huma.Context) {
				r, w := humago.Unwrap(ctx)
				metrics.ServeHTTP(w, r)
			}}, nil
		})

	type Health struct {
		Status string `json:"status" enum:"ok"`
	}
	huma.Register(a.huma, huma.Operation{
		Method: http.MethodGet, Path: "/healthz", OperationID: "get-health", Summary: "Check that the database answers. This alone needs no token", Tags: []string{a.tag},
	}, func(ctx context.Context, _ *none) (*reply[Health], error) {
		if s.Healthy(ctx) != nil {
			return nil, huma.Error503ServiceUnavailable("the database does not answer")
		}
		return ok(Health{"ok"}, nil)
	})
}
