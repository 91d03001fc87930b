package market

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"net/http"
	"time"

	"github.com/riverqueue/river"

	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/probes"
	"github.com/llmverify/llm-verify/report"
	"github.com/llmverify/llm-verify/scoring"
)

// A Kind is the purpose of a run.
type Kind string

// The kinds. The last two go to a model's trusted endpoint, and not to a lane.
const (
	Gate      Kind = "gate"
	Sample    Kind = "sample"
	Forensic  Kind = "forensic" // a longer sample, for an outlier
	Control   Kind = "control"  // has the model itself changed?
	Enrolment Kind = "enrolment"
)

// unannounced reports whether runs of this kind must pass for ordinary traffic.
func (k Kind) unannounced() bool { return k == Sample || k == Forensic }

// A Run is one audit. Its seed is only in its report.
type Run struct {
	ID       string    `json:"id"`
	Kind     Kind      `json:"kind" enum:"gate,sample,forensic,control,enrolment"`
	Lane     string    `json:"lane,omitempty"`
	Owner    string    `json:"owner,omitempty"`
	Model    string    `json:"model"`
	Started  time.Time `json:"started_at"`
	Finished time.Time `json:"finished_at,omitzero" doc:"Absent while the run is pending."`
	Done     int       `json:"done" doc:"The requests answered."`
	Total    int       `json:"total" doc:"The requests expected, or 0 until the first are answered. Suspicion raises it."`

	Outcome scoring.Outcome `json:"outcome,omitempty" enum:"pass,watch,fail,inconclusive"`
	Reason  string          `json:"reason,omitempty" doc:"It may quote the upstream, so escape it."`
	Refusal string          `json:"upstream_refusal,omitempty" doc:"What the upstream said, if it would not answer."`
	// Suspected holds the grave faults that the run found or had signs of.
	Suspected []probes.Fault `json:"suspected,omitempty"`
	Basis     probes.Footing `json:"identity_basis,omitempty" enum:"reference,floor,none"`
	Evidence  *Evidence      `json:"evidence,omitempty"`
}

// Evidence is the e-value against the lane's model, earlier samples included.
type Evidence struct {
	E       float64 `json:"e_value"`
	WatchAt float64 `json:"watch_at"`
	FailAt  float64 `json:"fail_at"`
}

// A run is the whole record.
type run struct {
	Run
	window
	// Resume is when the next request may go.
	Resume time.Time `json:"resume,omitzero"`
	// Salt seals the private exchanges in a seller's copy of the report.
	Salt string `json:"salt"`
	// Turn counts the saves.
	Turn int `json:"turn"`
}

// newRun returns a run of a lane or, given none, of the model's trusted endpoint.
func (t *tx) newRun(kind Kind, model string, l *lane) *run {
	r := &run{Run: Run{ID: newID("run"), Kind: kind, Model: model, Started: t.now}, Salt: rand.Text()}
	if l != nil {
		r.Lane, r.Owner = l.ID, l.Owner
	}
	return r
}

// begin stores a run and queues it. A seller is waiting for a gate, so those go first.
func (t *tx) begin(r *run) {
	t.exec(`INSERT INTO runs (id, lane, owner, announced, reference, turn, data) VALUES ($1, $2, $3, $4, $5, 0, $6)`,
		r.ID, r.Lane, r.Owner, r.Kind == Gate, r.Reference, store.JSON{Of: r})
	opts := &river.InsertOpts{Queue: runQueue, Priority: 1}
	if r.Kind.unannounced() {
		opts.Priority = 2
	}
	t.enqueue(runJob{r.ID}, opts)
}

// save stores a run with its packed state or report, if it has one. It fails if
// another worker has saved the run since it was read.
func (t *tx) save(r *run, body []byte) error {
	next := *r
	next.Turn++
	if !t.exec(`UPDATE runs SET turn = $2, finished_at = $3, data = $4 WHERE id = $1 AND turn = $5`, r.ID, next.Turn, store.Time(r.Finished), store.JSON{Of: next}, r.Turn) {
		return errOvertaken
	}
	t.committed = append(t.committed, func() { r.Turn++ })
	if body == nil {
		t.exec(`DELETE FROM transcripts WHERE run = $1`, r.ID)
	} else {
		t.exec(`INSERT INTO transcripts (run, finished_at, body) VALUES ($1, $2, $3) ON CONFLICT (run) DO UPDATE SET finished_at = excluded.finished_at, body = excluded.body`,
			r.ID, store.Time(r.Finished), body)
	}
	return nil
}

func readRun(ctx context.Context, q store.Querier, id string) (*run, error) {
	return store.One[run](ctx, q, `SELECT data FROM runs WHERE id = $1`, id)
}

// visibleRun hides from a seller the runs of others, and a sample that is still going.
func (s *Service) visibleRun(ctx context.Context, by *Token, id string) (*run, error) {
	r, err := readRun(ctx, s.db, id)
	if err == nil && by.Scope == Seller && (r.Owner != by.Owner || r.Kind != Gate && r.Finished.IsZero()) {
		err = sql.ErrNoRows
	}
	return r, found(err, "run")
}

// Run returns a run, if the caller may see it.
func (s *Service) Run(ctx context.Context, by *Token, id string) (*Run, error) {
	r, err := s.visibleRun(ctx, by, id)
	if err != nil {
		return nil, err
	}
	return &r.Run, nil
}

// Runs lists the runs that the caller may see, newest first. An empty lane means all.
func (s *Service) Runs(ctx context.Context, by *Token, lane string, p Paging) (Page[Run], error) {
	var f store.Filter
	f.If("lane = %s", lane)
	if by.Scope == Seller {
		f.And("owner = %s AND (announced OR finished_at IS NOT NULL)", by.Owner)
	}
	return latest(ctx, s.db, "runs", f, p, func(r *Run) string { return r.ID })
}

// Report returns a finished run's report. Only an operator may have a reference's items revealed in it.
func (s *Service) Report(ctx context.Context, by *Token, id string, reveal bool) (*report.Report, error) {
	if reveal && by.Scope != Operator {
		return nil, apiRefusal(http.StatusForbidden, "only an operator may reveal a reference's items")
	}
	r, err := s.visibleRun(ctx, by, id)
	if err != nil {
		return nil, err
	}
	whole, err := s.report(ctx, r)
	if err == nil && !reveal {
		whole.Transcript.Seal(r.Salt)
	}
	return whole, err
}

func (s *Service) report(ctx context.Context, r *run) (*report.Report, error) {
	if r.Finished.IsZero() {
		return nil, Refuse(http.StatusConflict, "the run has not finished")
	}
	data, err := store.Unpacked(ctx, s.db, `SELECT body FROM transcripts WHERE run = $1`, r.ID)
	if err := optional(err); err != nil {
		return nil, err
	} else if data == nil {
		return nil, Refuse(http.StatusGone, "the run has no report: it made none, or the report has passed its retention")
	}
	return report.Read(bytes.NewReader(data))
}
