package market

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
)

// ModelSettings are an operator's choices for one model.
type ModelSettings struct {
	RequireReference bool      `json:"require_reference,omitempty" doc:"List only the lanes that match a reference."`
	Trusted          *Endpoint `json:"trusted_endpoint,omitempty" doc:"Where references are enrolled from."`
	EnrolRequests    int       `json:"enrol_requests,omitempty" minimum:"300" maximum:"5000" doc:"The size of one enrolment. The default is 1,000."`
}

const defaultEnrolRequests = 1000

// A Model is what is known of all the lanes that sell one name.
type Model struct {
	Name             string `json:"name"`
	RequireReference bool   `json:"require_reference"`
	HasTrusted       bool   `json:"has_trusted_endpoint"`
	EnrolRequests    int    `json:"enrol_requests,omitempty"`
	Enrolling        string `json:"enrolment_run,omitempty" doc:"The enrolment in progress."`
	Trouble          string `json:"enrolment_trouble,omitempty" doc:"Why the last enrolment failed."`
	Reference        string `json:"reference,omitempty" doc:"What the newest reference holds."`

	Lanes    int             `json:"listed_lanes" doc:"As of the last survey."`
	Profile  scoring.Profile `json:"profile,omitempty" doc:"It says nothing of a trait until eight lanes have it."`
	Upstream time.Time       `json:"upstream_drop_at,omitzero" doc:"When a drop was last blamed upstream."`
}

// A model is the whole record.
type model struct {
	Model
	Configured bool             `json:"configured,omitempty"`
	Trusted    []byte           `json:"trusted,omitempty"`
	Kinds      []reference.Kind `json:"kinds,omitempty"`
	FailedAt   time.Time        `json:"failed_at,omitzero"`
	// Reset is the time before which evidence against the model's lanes is void.
	Reset time.Time `json:"reset,omitzero"`
}

func readModel(ctx context.Context, q store.Querier, name, lock string) (*model, error) {
	m, err := store.One[model](ctx, q, `SELECT data FROM models WHERE name = $1`+lock, name)
	return m, found(err, "model")
}

// changeModel runs work on a model, under its lock, and saves it. A model that is not known is added.
func (s *Service) changeModel(ctx context.Context, name string, work func(*tx, *model) error) error {
	return s.transact(ctx, func(t *tx) error { return t.changeModel(name, work) })
}

func (t *tx) changeModel(name string, work func(*tx, *model) error) error {
	t.addModel(name)
	m, err := readModel(t.ctx, t.sql, name, t.db.ForUpdate)
	if err == nil {
		err = work(t, m)
	}
	if err == nil {
		t.exec(`UPDATE models SET data = $2 WHERE name = $1`, name, store.JSON{Of: m})
	}
	return err
}

func (t *tx) addModel(name string) {
	t.exec(`INSERT INTO models (name, data) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, store.JSON{Of: Model{Name: name}})
}

// SetModel replaces a model's settings. A new trusted endpoint is enrolled at once.
func (s *Service) SetModel(ctx context.Context, name string, settings ModelSettings) (*Model, error) {
	if err := checkNames("the model's name", name); err != nil {
		return nil, err
	}
	if e := settings.Trusted; e != nil {
		if err := s.checkEndpoint("trusted_endpoint", e); err != nil {
			return nil, err
		}
	}
	err := s.changeModel(ctx, name, func(t *tx, m *model) error {
		var old *Endpoint
		if m.Trusted != nil {
			if err := s.vault.open(name, m.Trusted, &old); err != nil {
				return err
			}
		}
		e, requests := settings.Trusted, cmp.Or(settings.EnrolRequests, defaultEnrolRequests)
		moved := e != nil && old != nil && (e.URL != old.URL || e.Model != old.Model)
		if moved {
			m.Reset, m.Kinds = t.now, nil
			t.retireReferences(m)
		}
		if !reflect.DeepEqual(e, old) || requests != m.EnrolRequests {
			m.Enrolling = ""
		}
		m.Configured, m.RequireReference, m.EnrolRequests = true, settings.RequireReference, requests
		if m.Trusted, m.HasTrusted, m.FailedAt = nil, e != nil, (time.Time{}); e != nil {
			m.Trusted = s.vault.seal(name, e)
		}
		t.surveySoon(m.Name)
		return t.renew(m)
	})
	if err != nil {
		return nil, err
	}
	return s.Model(ctx, name)
}

// Model returns one model.
func (s *Service) Model(ctx context.Context, name string) (*Model, error) {
	m, err := readModel(ctx, s.db, name, "")
	if err != nil {
		return nil, err
	}
	return &m.Model, nil
}

// Models lists the models that have a lane or settings.
func (s *Service) Models(ctx context.Context, p Paging) (Page[Model], error) {
	return page(ctx, s.db, "models", "name", store.Filter{}, p, func(m *Model) string { return m.Name })
}
