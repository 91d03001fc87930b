package market

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes/reference"
	"github.com/llmverify/llm-verify/scoring"
)

// A window is the part of a reference that one run asks: Items items, with openings from the Fromth on.
type window struct {
	Reference string `json:"reference,omitempty"`
	From      int    `json:"from,omitempty"`
	Items     int    `json:"items,omitempty"`
}

const (
	// referenceLife is how long a reference serves before it is enrolled afresh, since vendors change their models.
	referenceLife = 30 * day
	// lowWater is how few openings an owner may have left before the next
	// enrolment: enough to finish a case against a lane that diverts some traffic.
	lowWater = 4 * confirmingItems
	// buildingAt is the e-value from which evidence is worth following up. It is a judgement call.
	buildingAt = 3
)

// building reports whether a lane's samples have begun to gather evidence.
func (l *lane) building() bool {
	return l.Reference != "" && l.Last != nil && l.Last.Evidence != nil && l.Last.Evidence.E >= buildingAt
}

// A shelved reference is one that runs may use.
type shelved struct {
	id               string
	created          int64
	openings, fewest int
	spare, low       bool
}

// shelf lists a model's references, newest first.
func (t *tx) shelf(model string) []*shelved {
	refs, err := store.Rows(t.ctx, t.sql, func(r *shelved) []any { return []any{&r.id, &r.created, &r.openings, &r.fewest, &r.spare, &r.low} },
		`SELECT id, created_at, openings, fewest, spare, low FROM refs WHERE model = $1 AND NOT retired ORDER BY created_at DESC`, model)
	t.ok(err)
	return refs
}

// reserve gives a run openings that the lane's owner has never been asked. With
// none left, it has the reference's generated questions alone, or no reference.
func (t *tx) reserve(r *run, l *lane, items int) {
	refs := t.shelf(l.Model)
	if len(refs) == 0 {
		return
	}
	newest := refs[0]
	if len(refs) > 1 && refs[1].id == l.Reference && l.building() { // evidence does not carry over to another reference
		refs[0], refs[1] = refs[1], refs[0]
	}
	for _, ref := range refs {
		if ref.openings == 0 {
			r.window = window{ref.id, 0, max(items, ref.fewest)}
			return
		}
		var asked int
		t.exec(`INSERT INTO cursors (reference, owner, asked) VALUES ($1, $2, 0) ON CONFLICT DO NOTHING`, ref.id, l.Owner)
		t.ok(t.sql.QueryRowContext(t.ctx, `SELECT asked FROM cursors WHERE reference = $1 AND owner = $2`+t.db.ForUpdate, ref.id, l.Owner).Scan(&asked))
		items := max(min(items, ref.openings-asked), ref.fewest)
		left := ref.openings - asked - items
		if ref == newest && !ref.low && left < min(max(lowWater, ref.openings/4), ref.openings/2) {
			t.exec(`UPDATE refs SET low = TRUE WHERE id = $1`, ref.id)
			t.surveySoon(l.Model)
		}
		if left >= 0 {
			t.exec(`UPDATE cursors SET asked = asked + $3 WHERE reference = $1 AND owner = $2`, ref.id, l.Owner, items)
			r.window = window{ref.id, asked, items}
			return
		}
	}
	// A gate can wait for fresh openings, and a sample cannot.
	if newest.spare && r.Kind != Gate {
		r.window = window{newest.id, newest.openings, items}
	}
}

// A referenceCache holds the references last used. They never change.
type referenceCache struct {
	sync.Mutex
	files map[string]*reference.File
}

const cachedReferences = 64

// items returns a window as a reference of its own, or nil for an empty one.
func (s *Service) items(ctx context.Context, w window) (*reference.File, error) {
	if w.Items == 0 {
		return nil, nil
	}
	c := &s.references
	c.Lock()
	defer c.Unlock()
	whole := c.files[w.Reference]
	if whole == nil {
		data, err := store.Unpacked(ctx, s.db, `SELECT body FROM refs WHERE id = $1`, w.Reference)
		if err != nil {
			return nil, found(err, "reference")
		}
		if whole, err = reference.Read(bytes.NewReader(data)); err != nil {
			return nil, unrunnable{err}
		}
		if c.files == nil || len(c.files) == cachedReferences {
			c.files = map[string]*reference.File{}
		}
		c.files[w.Reference] = whole
	}
	part, left := whole.Unasked(w.From)
	if left > w.Items {
		part.Openings.Items = part.Openings.Items[:w.Items]
	}
	return part, nil
}

// RunReference returns the items that a run was given, with which `replay --reference` grades its revealed report again.
func (s *Service) RunReference(ctx context.Context, by *Token, id string) (*reference.File, error) {
	r, err := s.visibleRun(ctx, by, id)
	if err != nil {
		return nil, err
	}
	if r.Items == 0 {
		return nil, conflict("the run had no reference")
	}
	return s.items(ctx, r.window)
}

// SetReference replaces a model's references with one that `llm-verify enrol` made.
func (s *Service) SetReference(ctx context.Context, name string, data []byte) (*Model, error) {
	if err := checkNames("the model's name", name); err != nil {
		return nil, err
	}
	f, err := reference.Read(bytes.NewReader(data))
	if err == nil {
		// The library refuses a reference of another model.
		_, err = llmverify.Start(llmverify.Config{Lane: llmverify.Lane{URL: "https://lane.invalid", Model: name}, Reference: f, Prices: s.cfg.Prices})
	}
	if err != nil {
		return nil, invalid("%v", err)
	}
	err = s.changeModel(ctx, name, func(t *tx, m *model) error {
		m.Configured, m.Reset = true, t.now
		t.retireReferences(m)
		if err := t.shelve(m, f); err != nil {
			return invalid("%v", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.Model(ctx, name)
}

func (t *tx) retireReferences(m *model) {
	m.Reference, m.Enrolling = "", ""
	t.exec(`UPDATE refs SET retired = TRUE WHERE model = $1`, m.Name)
}

// shelve adds a reference, and keeps the one before it for the lanes that are using it.
// It returns an error for one that a gate and one sample would use up.
func (t *tx) shelve(m *model, f *reference.File) error {
	rest, openings := f.Unasked(0)
	if m.Kinds = nil; openings > 0 {
		// One-word preferences come from a fixed set, so they are kept only for a model that has no openings.
		rest.Answers, m.Kinds = nil, []reference.Kind{reference.OpeningItems, reference.QuestionItems}
	}
	// The same file has the same id, so that adding it again does not make its items new.
	id := hashToken(m.Name + rest.Hash())[:32]
	if openings > 0 {
		rest.Openings.Items = t.unshelved(m.Name, id, rest.Openings.Items)
		if openings = len(rest.Openings.Items); openings < gateItems+sampleItems && t.err == nil {
			return fmt.Errorf("the reference's %d new openings would not last a gate and a sample, which take %d: enrol with more requests", openings, gateItems+sampleItems)
		}
	}
	spare, _ := rest.Unasked(openings)
	var body bytes.Buffer
	t.ok(rest.Write(&body))
	if refs := t.shelf(m.Name); len(refs) > 0 {
		t.exec(`UPDATE refs SET retired = TRUE WHERE model = $1 AND id <> $2`, m.Name, refs[0].id)
	}
	t.exec(`INSERT INTO refs (id, model, created_at, openings, fewest, spare, low, retired, body) VALUES ($1, $2, $3, $4, $5, $6, FALSE, FALSE, $7)
		ON CONFLICT (id) DO UPDATE SET retired = FALSE`,
		id, m.Name, store.Time(t.now), openings, fewestItems(rest), spare.Check() == nil, store.Pack(body.Bytes()))
	m.Reference, m.Trouble = rest.Contents(t.phrases), ""
	t.emit(Event{Type: "model.reference", Model: m.Name, Reason: t.say("A new reference holds %s.", m.Reference)}, nil)
	t.surveySoon(m.Name)
	return nil
}

// unshelved returns the openings that no other reference of the model has held. Each enrolment draws some again by chance.
func (t *tx) unshelved(model, id string, all []reference.Opening) []reference.Opening {
	return slices.DeleteFunc(slices.Clone(all), func(o reference.Opening) bool {
		return !t.exec(`INSERT INTO openings (hash, reference) VALUES ($1, $2)
			ON CONFLICT (hash) DO UPDATE SET reference = $2 WHERE openings.reference = $2`, hashToken(model + o.System + o.Prompt)[:32], id)
	})
}

// fewestItems returns how many of a reference's items rule out a full swap for
// nearly every honest simulated lane. The weaker kinds of item need more.
func fewestItems(f *reference.File) int {
	switch {
	case f.Openings != nil:
		return sampleItems
	case f.Answers != nil && f.Answers.Pack > 1:
		return 18
	}
	return 56
}

// renew begins an enrolment if the model has no reference, or its newest is old or running out.
func (t *tx) renew(m *model) error {
	if m.Trusted == nil || m.Enrolling != "" || t.now.Sub(m.FailedAt) < t.cfg.surveyEvery() {
		return nil
	}
	if refs := t.shelf(m.Name); len(refs) == 0 || refs[0].low || t.now.Sub(time.UnixMilli(refs[0].created)) > referenceLife {
		r := t.newRun(Enrolment, m.Name, nil)
		m.Enrolling = r.ID
		t.begin(r)
	}
	return t.err
}

func (s *Service) concludeEnrolment(ctx context.Context, r *run, audit *llmverify.Run) error {
	f, err := audit.Reference()
	if err != nil {
		return unrunnable{err}
	}
	r.Outcome, r.Reason = scoring.Pass, s.say("Enrolled %s.", f.Contents(s.phrases))
	return s.changeModel(ctx, r.Model, func(t *tx, m *model) error {
		if err := t.finish(r, nil, nil); err != nil || m.Enrolling != r.ID {
			return err
		}
		m.Enrolling = ""
		if err := t.shelve(m, f); err != nil {
			return unrunnable{err}
		}
		return nil
	})
}
