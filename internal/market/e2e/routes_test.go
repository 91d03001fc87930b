//go:build linux

package e2e

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/internal/sim"
	"github.com/llmverify/llm-verify/internal/testenv"
)

// TestRoutes prints a table of each kind of route's median time, one call at a time. It asserts no speed.
func TestRoutes(t *testing.T) {
	const small = 100
	large := markettest.Size(t, "ROUTES", 0)
	if large < small {
		t.Skip("set LLM_VERIFY_TEST_ROUTES to a number of lanes")
	}
	var kinds []string
	columns, medians := []string{"Route"}, map[string][]string{}
	for _, db := range []struct {
		name string
		make func(testing.TB) string
	}{
		{"SQLite", func(t testing.TB) string { return filepath.Join(t.TempDir(), "market.db") }},
		{"PostgreSQL", testenv.Postgres(t).Database},
	} {
		for _, lanes := range []int{small, large} {
			columns = append(columns, fmt.Sprintf("%s, %d lanes", db.name, lanes))
			t.Run(columns[len(columns)-1], func(t *testing.T) {
				kinds = nil
				for _, r := range filled(t, db.make(t), lanes).routes(lanes) {
					took := timed(time.Second/2, r.call)
					kinds, medians[r.kind] = append(kinds, r.kind), append(medians[r.kind], fmt.Sprintf("%.1f ms", 1000*took[len(took)/2].Seconds()))
				}
			})
		}
	}
	fmt.Printf("| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	for _, kind := range kinds {
		fmt.Printf("| %s | %s |\n", kind, strings.Join(medians[kind], " | "))
	}
}

// filled starts a service with lanes of one model. Each has three runs, three events and three settlements.
func filled(t *testing.T, database string, lanes int) bench {
	const gated = 10
	b, ctx := bench{start(t, t.TempDir(), "--database", database, "--gateway", gateway(t), "--log-level", "warn"), t}, t.Context()
	b.each(gated, 1, func(i int) (string, any) { return "POST /v1/lanes", offer(i) })
	b.finished("gate", gated)
	b.each(1, 1, func(int) (string, any) { return "POST /v1/settlements", sale("sale", 0) })
	b.surveyed(gated * 8 / 10)
	db := markettest.Get(store.Open(ctx, database))(t)
	defer db.Close()
	copyLanes(t, db, gated, lanes, func() time.Time { return time.Now().Add(24 * time.Hour) })
	statements := []string{`INSERT INTO reputations SELECT id, 3, 0 FROM lanes WHERE TRUE ON CONFLICT DO NOTHING`}
	for i := range 3 {
		// These ids sort before the real ones, as older records' do.
		id := fmt.Sprintf(`'0%d' || id`, i)
		statements = append(statements,
			`INSERT INTO runs SELECT `+id+`, id, owner, FALSE, '', 1, 1, (SELECT max(data) FROM runs) FROM lanes`,
			`INSERT INTO events SELECT `+id+`, id, (SELECT max(data) FROM events) FROM lanes`,
			`INSERT INTO settlements SELECT `+id+`, s.digest, s.data FROM lanes, (SELECT digest, data FROM settlements WHERE id = 'sale') s`)
	}
	if store.IsPostgres(database) {
		statements = append(statements, `ANALYZE`) // as it would soon do by itself
	}
	for _, statement := range statements {
		markettest.Check(t, db.Tx(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		}))
	}
	b.surveyed(lanes * 8 / 10)
	return b
}

type route struct {
	kind string
	call func(i int)
}

// routes has those that start work in the background last.
func (b bench) routes(lanes int) []route {
	t, ctx, id, owner := b.t, b.t.Context(), laneID(0), offer(0).Owner
	gate := markettest.Get(markettest.Call[market.Lane](ctx, b.Client, "GET /v1/lanes/"+id, nil))(t).Gate
	grant := market.Grant{Name: "shop", Scope: market.Seller, Owner: owner}
	seller := markettest.Client{URL: b.URL, Token: markettest.Get(markettest.Call[market.Token](ctx, b.Client, "POST /v1/tokens", grant))(t).Secret}
	read := func(as markettest.Client, path string) func(int) {
		return func(int) { markettest.Get(as.Do(ctx, "GET "+path, nil, nil))(t) }
	}
	write := func(line string, in func(i int) any) func(int) {
		return func(i int) { markettest.Get(b.Do(ctx, line, in(i), nil))(t) }
	}
	browser := &http.Client{Jar: markettest.Get(cookiejar.New(nil))(t)}
	visit := func(method, path, form string) {
		request := markettest.Get(http.NewRequestWithContext(ctx, method, b.URL+path, strings.NewReader(form)))(t)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		markettest.Check(t, err)
		defer response.Body.Close()
		if markettest.Get(io.Copy(io.Discard, response.Body))(t); response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", path, response.Status)
		}
	}
	page := func(path string) func(int) { return func(int) { visit(http.MethodGet, path, "") } }
	visit(http.MethodPost, "/sign-in", url.Values{"token": {b.Token}}.Encode())
	traffic := make([]market.Traffic, 100)
	for i := range traffic {
		traffic[i] = market.Traffic{Lane: laneID(i), Requests: 1}
	}
	return []route{
		{"Health", read(b.Client, "/healthz")},
		{"Metrics", read(b.Client, "/metrics")},
		{"A lane", read(b.Client, "/v1/lanes/"+id)},
		{"A page of lanes", read(b.Client, "/v1/lanes?state=listed")},
		{"A model's lanes in a rare state", read(b.Client, "/v1/lanes?state=withdrawn&model="+sim.DefaultModel)},
		{"A search that finds nothing", read(b.Client, "/v1/lanes?q=nothing")},
		{"A seller's listed lanes", read(seller, "/v1/lanes?state=listed")},
		{"A seller's lanes of a model", read(seller, "/v1/lanes?model="+sim.DefaultModel)},
		{"A seller's runs", read(seller, "/v1/runs")},
		{"A page of the listing", read(b.Client, "/v1/listing?model="+sim.DefaultModel)},
		{"A page of runs", read(b.Client, "/v1/runs")},
		{"A run", read(b.Client, "/v1/runs/"+gate)},
		{"A report as JSON", read(b.Client, "/v1/runs/"+gate+"/report")},
		{"A report as HTML", read(b.Client, "/v1/runs/"+gate+"/report?format=html")},
		{"A lane's events", read(b.Client, "/v1/events?lane="+id)},
		{"Models", read(b.Client, "/v1/models")},
		{"A settlement, read", read(b.Client, "/v1/settlements/sale")},
		{"Console: lanes", page("/")},
		{"Console: a lane", page("/lanes/" + id)},
		{"Console: a model's peers", page("/models/" + sim.DefaultModel)},
		{"Console: review", page("/review")},
		{"Settle", write("POST /v1/settlements", func(i int) any { return sale(fmt.Sprint("timed-", i), i%lanes) })},
		{"Traffic of 100 lanes", write("POST /v1/traffic", func(int) any { return map[string]any{"lanes": traffic} })},
		{"Hold earnings", write("PUT /v1/holds/"+owner, func(int) any { return map[string]string{"reason": "A test."} })},
		{"Make a token", write("POST /v1/tokens", func(int) any { return grant })},
		{"Register a lane", write("POST /v1/lanes", func(i int) any { return offer(lanes + i) })},
	}
}
