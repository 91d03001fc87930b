package market_test

import (
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/llmverify/llm-verify/internal/market"
	"github.com/llmverify/llm-verify/internal/market/markettest"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/internal/sim"
)

// The guard is called as a function: nothing here is dialled.
func TestGuard(t *testing.T) {
	listed := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	for allowed, addresses := range map[bool]string{
		true: `8.8.8.8 100.128.0.1 172.32.0.1 [2606:4700::1111] [::ffff:8.8.8.8] 10.1.2.3 [::ffff:10.1.2.3]`,
		false: `127.0.0.1 0.0.0.0 0.1.2.3 10.2.0.1 172.16.0.1 192.168.1.1 169.254.0.7 100.64.0.1 192.0.0.9 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			[::] [::1] [::ffff:127.0.0.1] [::127.0.0.1] [fe80::1%eth0] [fd00::1] [fec0::1] [ff02::1] [64:ff9b::7f00:1] [2002:7f00:1::] [2001::1] unresolved`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := market.CheckDial(listed, address+":443"); (err == nil) != allowed {
				t.Errorf("%s: allowed should be %v, and the error is %v", address, allowed, err)
			}
		}
	}
}

func TestPrivateAddressesNeedTheList(t *testing.T) {
	t.Parallel()
	own := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the guard let a request through") }))
	defer own.Close()
	w := newWorld(t, sqlite(t), func(c *market.Config) { c.Transport = nil })
	r := offer("laptop")
	r.Endpoint = &market.Endpoint{URL: own.URL}
	_, _, err := w.Register(t.Context(), operator, r)
	wantStatus(t, err, http.StatusUnprocessableEntity)
	wantStatus(t, second(w.Subscribe(t.Context(), market.Subscription{URL: own.URL})), http.StatusUnprocessableEntity)

	// A name is judged by what it resolves to, when it is dialled.
	named := strings.Replace(own.URL, "127.0.0.1", "localhost", 1)
	r.Endpoint.URL = named
	id := w.register(r)
	if l := w.reach(id, time.Minute, market.Unverified); !strings.Contains(l.Reason, "not a public address") {
		t.Errorf("the lane says %q", l.Reason)
	}
	markettest.Get(w.Subscribe(t.Context(), market.Subscription{URL: named}))(t)
	markettest.Get(w.Retire(t.Context(), operator, id))(t)
	if err := w.clock.Advance(t.Context(), w.Service, time.Second, func() bool { return false }); err == nil || !strings.Contains(err.Error(), "not a public address") {
		t.Errorf("the webhook's error is %v", err)
	}
}

// The example in the Standard Webhooks libraries' tests.
func TestWebhookSignature(t *testing.T) {
	key := markettest.Get(base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"))(t)
	if got := market.SignWebhook(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", `{"test": 2432232314}`); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Error(got)
	}
}

func testWebhooks(t *testing.T, database string) {
	w := newWorld(t, database)
	wantStatus(t, second(w.Subscribe(t.Context(), market.Subscription{URL: "https://hooks.invalid", Types: []string{"lanes."}})), http.StatusUnprocessableEntity)
	hook := markettest.Get(w.Subscribe(t.Context(), market.Subscription{URL: "https://hooks.invalid/in", Types: []string{"lane."}}))(t)
	key := markettest.Get(base64.StdEncoding.DecodeString(strings.TrimPrefix(hook.Secret, "whsec_")))(t)
	var got []string
	w.before = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Host != "hooks.invalid" {
			return false
		}
		var e market.Event
		body, _ := io.ReadAll(r.Body)
		if json.Unmarshal(body, &e) != nil || r.Header.Get("Webhook-Signature") != market.SignWebhook(key, e.ID, r.Header.Get("Webhook-Timestamp"), string(body)) {
			t.Errorf("a webhook is not signed: %v %s", r.Header, body)
		}
		got = append(got, e.Type)
		return true
	}
	_, ids := w.listed(1)
	w.wait(time.Second)
	markettest.Check(t, w.Unsubscribe(t.Context(), hook.ID))
	markettest.Get(w.Retire(t.Context(), operator, ids[0]))(t)
	if w.wait(time.Second); !slices.Equal(got, []string{"lane.gating", "lane.listed"}) {
		t.Errorf("the webhooks were %q", got)
	}
}

func testCredentials(t *testing.T, database string) {
	w, ctx := newWorld(t, database), t.Context()
	const key = "sk-never-shown-0123456789"
	markettest.Check(t, w.gateway.Set("laptop", sim.Config{Key: key, Behaviours: []string{"echo-key=error"}}))
	r := offer("laptop")
	r.Endpoint = &market.Endpoint{URL: "https://seller.invalid/v1", Key: key, Headers: map[string]string{market.HeaderDevice: "laptop", "X-Api-Token": key}}
	l := w.reach(w.register(r), time.Minute, market.Unverified)
	markettest.Get(w.SetModel(ctx, "another", market.ModelSettings{Trusted: r.Endpoint}))(t)
	hook := markettest.Get(w.Subscribe(ctx, market.Subscription{URL: "https://hooks.invalid/" + key}))(t)
	token := markettest.Get(w.NewToken(ctx, market.Grant{Name: "gateway", Scope: market.Gateway}))(t)

	shown := string(markettest.Get(json.Marshal([]any{
		l, markettest.Get(w.Report(ctx, operator, l.Gate, true))(t), markettest.Get(w.Models(ctx, market.Paging{}))(t),
		markettest.Get(w.Webhooks(ctx, market.Paging{}))(t), markettest.Get(w.Tokens(ctx, market.Paging{}))(t),
	}))(t))
	stored := "SELECT data FROM " + strings.Join([]string{"lanes", "models", "webhooks", "tokens", "runs", "events"}, " UNION SELECT data FROM ")
	shown += strings.Join(markettest.Get(store.Strings(ctx, w.DB(), stored))(t), "\n")
	for _, secret := range []string{key, strings.TrimPrefix(hook.Secret, "whsec_"), token.Secret} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is returned, or stored in the clear", secret)
		}
	}

	other := w.cfg
	other.Secret += ", but another"
	if _, err := market.Open(ctx, other); err == nil || !strings.Contains(err.Error(), "another secret") {
		t.Errorf("opening with the wrong secret: %v", err)
	}
	markettest.Check(t, w.DB().Tx(ctx, func(tx *sql.Tx) error {
		return second(tx.ExecContext(ctx, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)`))
	}))
	if _, err := market.Open(ctx, w.cfg); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("opening a newer schema: %v", err)
	}
}
