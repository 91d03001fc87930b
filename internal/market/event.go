package market

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/scoring"
)

// An Event is something that happened. It is also the body of a webhook.
type Event struct {
	ID      string          `json:"id"`
	Type    string          `json:"type" doc:"lane.STATE, lane.outlier, lane.appealed, run.finished, model.reference, model.upstream_drop, or operator.withdraw, reinstate, hold or release."`
	At      time.Time       `json:"at"`
	Lane    string          `json:"lane,omitempty"`
	Owner   string          `json:"owner,omitempty"`
	Model   string          `json:"model,omitempty"`
	Run     string          `json:"run,omitempty"`
	Outcome scoring.Outcome `json:"outcome,omitempty"`
	By      string          `json:"by,omitempty" doc:"The name of the token that acted."`
	Reason  string          `json:"reason,omitempty"`
}

// emit records an event about a lane, or about none, and queues its webhooks.
func (t *tx) emit(e Event, l *lane) {
	if e.ID, e.At = newID("evt"), t.now; l != nil {
		e.Lane, e.Owner, e.Model = l.ID, l.Owner, l.Model
	}
	t.exec(`INSERT INTO events (id, lane, data) VALUES ($1, $2, $3)`, e.ID, e.Lane, store.JSON{Of: e})
	hooks, err := store.All[Webhook](t.ctx, t.sql, `SELECT data FROM webhooks`)
	t.ok(err)
	for _, h := range hooks {
		if len(h.Types) == 0 || slices.ContainsFunc(h.Types, func(prefix string) bool { return strings.HasPrefix(e.Type, prefix) }) {
			t.enqueue(webhookJob{h.ID, e.ID}, &river.InsertOpts{Queue: outQueue, MaxAttempts: webhookTries})
		}
	}
	t.committed = append(t.committed, func() {
		t.cfg.Log.LogAttrs(t.ctx, slog.LevelInfo, e.Type, slices.DeleteFunc([]slog.Attr{
			slog.String("event", e.ID), slog.String("lane", e.Lane), slog.String("owner", e.Owner), slog.String("model", e.Model),
			slog.String("run", e.Run), slog.String("outcome", string(e.Outcome)), slog.String("by", e.By), slog.String("reason", e.Reason),
		}, func(a slog.Attr) bool { return a.Value.String() == "" })...)
	})
}

// Events lists events, newest first. An empty lane means all.
func (s *Service) Events(ctx context.Context, lane string, p Paging) (Page[Event], error) {
	var f store.Filter
	f.If("lane = %s", lane)
	return latest(ctx, s.db, "events", f, p, func(e *Event) string { return e.ID })
}

// A Subscription asks for events at an address.
type Subscription struct {
	URL   string   `json:"url" minLength:"1" maxLength:"2048"`
	Types []string `json:"types,omitempty" maxItems:"32" doc:"Only events whose type begins with one of these, such as lane. or operator.hold."`
}

// A Webhook is a subscription. Its address may hold a secret, so only the host is shown.
type Webhook struct {
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	Types   []string  `json:"types,omitempty"`
	Created time.Time `json:"created_at"`
	Secret  string    `json:"secret,omitempty" doc:"The signing secret. Shown once, when the webhook is made."`
}

type webhook struct {
	Webhook
	Sealed []byte `json:"sealed"`
}

type webhookSecrets struct {
	URL string `json:"url"`
	Key []byte `json:"key"`
}

const (
	// River waits the fourth power of the tries so far, in seconds, so these last about 20 days.
	webhookTries   = 25
	webhookTimeout = 10 * time.Second
	mostWebhooks   = 20
)

// Subscribe adds a webhook.
func (s *Service) Subscribe(ctx context.Context, sub Subscription) (*Webhook, error) {
	if err := s.checkAddress("url", sub.URL); err != nil {
		return nil, err
	}
	for _, prefix := range sub.Types {
		if !slices.ContainsFunc(eventTypes(), func(known string) bool { return strings.HasPrefix(known, prefix) }) {
			return nil, invalid("no event's type begins with %q; the types are %s", prefix, strings.Join(eventTypes(), ", "))
		}
	}
	address, _ := url.Parse(sub.URL) // just checked
	h, key := Webhook{ID: newID("hook"), Host: address.Host, Types: sub.Types, Created: s.Now()}, make([]byte, 32)
	rand.Read(key)
	err := s.transact(ctx, func(t *tx) error {
		if !t.exec(`INSERT INTO webhooks (id, data) SELECT $1, $2 WHERE (SELECT count(*) FROM webhooks) < $3`,
			h.ID, store.JSON{Of: webhook{h, s.vault.seal(h.ID, webhookSecrets{sub.URL, key})}}, mostWebhooks) {
			return conflict("there are already %d webhooks, which is the most", mostWebhooks)
		}
		return nil
	})
	h.Secret = "whsec_" + base64.StdEncoding.EncodeToString(key)
	return &h, err
}

func eventTypes() []string {
	types := strings.Fields(`run.finished model.reference model.upstream_drop
		operator.withdraw operator.reinstate operator.hold operator.release lane.outlier lane.appealed`)
	for _, state := range States() {
		types = append(types, "lane."+string(state))
	}
	return types
}

// Webhooks lists the webhooks, without their secrets.
func (s *Service) Webhooks(ctx context.Context, p Paging) (Page[Webhook], error) {
	return page(ctx, s.db, "webhooks", "id", store.Filter{}, p, func(h *Webhook) string { return h.ID })
}

// Unsubscribe removes a webhook, and drops what it had not been sent.
func (s *Service) Unsubscribe(ctx context.Context, id string) error {
	return s.remove(ctx, "webhooks", "webhook", id)
}

// signWebhook signs as the Standard Webhooks specification does.
func signWebhook(key []byte, id, timestamp, body string) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s *Service) deliver(ctx context.Context, hook, event string) error {
	var h webhook
	var body string
	err := s.db.QueryRowContext(ctx, `SELECT w.data, e.data FROM webhooks w, events e WHERE w.id = $1 AND e.id = $2`, hook, event).Scan(store.JSON{Of: &h}, &body)
	if err != nil {
		return optional(err)
	}
	var secrets webhookSecrets
	if err := s.vault.open(h.ID, h.Sealed, &secrets); err != nil {
		return err
	}
	if err := s.post(ctx, secrets, event, body); err != nil {
		s.metrics.webhooks.WithLabelValues("failed").Inc()
		return fmt.Errorf("deliver to %s: %w", h.Host, err)
	}
	s.metrics.webhooks.WithLabelValues("delivered").Inc()
	return nil
}

// post goes straight to the transport, which follows no redirect and does not quote the address in its errors.
func (s *Service) post(ctx context.Context, to webhookSecrets, id, body string) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, strings.NewReader(body))
	if err != nil {
		return errors.New("the address is not valid")
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {signWebhook(to.Key, id, timestamp, body)},
	}
	response, err := s.guarded.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection is kept
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil
}
