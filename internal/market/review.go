package market

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	llmverify "github.com/llmverify/llm-verify"
	"github.com/llmverify/llm-verify/internal/market/store"
	"github.com/llmverify/llm-verify/scoring"
	"github.com/llmverify/llm-verify/templates"
)

// longestReason bounds what a person writes about an act, in characters.
const longestReason = 2000

func checkReason(reason string) (string, error) {
	reason = strings.TrimSpace(reason)
	if reason == "" || len([]rune(reason)) > longestReason {
		return "", Refuse(http.StatusUnprocessableEntity, "give a reason, of at most %d characters", longestReason)
	}
	return reason, nil
}

// decide records an operator's act on a lane, which takes it out of the review queue.
func (s *Service) decide(ctx context.Context, by *Token, id, act, reason string, work func(*tx, *lane) error) (*Lane, error) {
	reason, err := checkReason(reason)
	if err != nil {
		return nil, err
	}
	return s.act(ctx, by, id, func(t *tx, l *lane) error {
		t.emit(Event{Type: "operator." + act, By: by.Name, Reason: reason}, l)
		l.Review = ""
		return work(t, l)
	})
}

// Withdraw takes a lane off the market, or confirms that it stays off.
func (s *Service) Withdraw(ctx context.Context, by *Token, id, reason string) (*Lane, error) {
	return s.decide(ctx, by, id, "withdraw", reason, func(t *tx, l *lane) error {
		t.releaseCause(l) // an operator's word is not undone by a replay
		t.withdraw(l, t.say("An operator withdrew the lane: %s", strings.TrimSpace(reason)))
		return nil
	})
}

// Reinstate undoes a withdrawal, or clears a review. A lane that is off the market returns through its gate.
func (s *Service) Reinstate(ctx context.Context, by *Token, id, reason string) (*Lane, error) {
	return s.decide(ctx, by, id, "reinstate", reason, func(t *tx, l *lane) error {
		switch {
		case l.State == Withdrawn, l.Parked == Withdrawn:
			return t.reinstate(l)
		case l.State == InReview:
			l.Approved = append(l.Approved, l.Objection)
			return t.admit(l)
		case l.Accused != nil && l.State.OnMarket():
			t.acquit(l)
			l.Reason = t.say("The last sample failed, and an operator kept the lane on the market.")
		case !l.State.OnMarket():
			return Refuse(http.StatusConflict, "a lane in the state %q is neither withdrawn nor in review; only its gate can list it", l.State)
		}
		return nil
	})
}

// reinstate forgets the evidence, which would otherwise fail the next sample whatever it found.
func (t *tx) reinstate(l *lane) error {
	t.forget(l)
	t.releaseCause(l)
	if l.Review, l.Parked = "", ""; l.State == Retired {
		return nil
	}
	if l.Last != nil {
		l.Last.Reason, l.Last.Suspected = t.say("The lane was reinstated, and is watched until it passes again."), nil
	}
	return t.admit(l)
}

// releaseCause starts the retention of the report that withdrew a lane.
func (t *tx) releaseCause(l *lane) {
	t.exec(`UPDATE transcripts SET finished_at = $2 WHERE run = $1`, l.Cause, store.Time(t.now))
	l.Cause = ""
}

// An Appeal is what came of judging a run again.
type Appeal struct {
	Stored     scoring.Outcome `json:"stored_outcome"`
	Replayed   scoring.Outcome `json:"replayed_outcome"`
	Reason     string          `json:"reason" doc:"The reason for the replayed outcome."`
	Reinstated bool            `json:"reinstated" doc:"If not, the appeal waits for an operator."`
}

// Appeal grades the replies of the run that withdrew a lane again, by today's
// rules. If they no longer fail it, the lane is reinstated.
func (s *Service) Appeal(ctx context.Context, by *Token, id, reason string) (*Appeal, error) {
	reason, err := checkReason(reason)
	if err != nil {
		return nil, err
	}
	r, err := s.visibleRun(ctx, by, id)
	if err != nil {
		return nil, err
	}
	errNotCause := conflict("only the run that a lane is now withdrawn for can be appealed")
	if r.Outcome != scoring.Fail || r.Lane == "" {
		return nil, errNotCause
	}
	stored, err := s.report(ctx, r)
	if err != nil {
		return nil, err
	}
	items, err := s.items(ctx, r.window)
	if err != nil {
		return nil, err
	}
	again, err := llmverify.Replay(stored, llmverify.Config{Reference: items, Lang: s.Lang()})
	if err != nil {
		return nil, fmt.Errorf("replay run %s: %w", id, err)
	}
	// A replay that cannot tell, as after a change of the questions, clears nobody.
	v := again.Verdict
	a := &Appeal{r.Outcome, v.Outcome, v.Reason, v.Outcome == scoring.Pass || v.Outcome == scoring.Watch}
	return a, s.change(ctx, r.Lane, func(t *tx, l *lane) error {
		switch {
		case l.Cause != id:
			return errNotCause
		case l.Appealed == id && !a.Reinstated:
			return errUnchanged
		}
		l.Appealed = id
		t.emit(Event{Type: "lane.appealed", By: by.Name, Run: id, Outcome: a.Replayed, Reason: reason}, l)
		if a.Reinstated {
			return t.reinstate(l)
		}
		l.Review = t.say("The withdrawal was appealed, and the replay gave %s. The appeal says: %s", strings.ToLower(templates.Status(t.phrases, a.Replayed).Word), reason)
		return nil
	})
}

// A Hold is an operator's freeze of a seller's unreleased earnings. The service
// records it for the gateway to act on, and no verdict ever makes one.
type Hold struct {
	Owner  string    `json:"owner"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Hold places a hold, or replaces the one in place.
func (s *Service) Hold(ctx context.Context, by *Token, owner, reason string) (*Hold, error) {
	reason, err := checkReason(reason)
	if err != nil {
		return nil, err
	}
	h := &Hold{owner, by.Name, reason, s.Now()}
	return h, s.transact(ctx, func(t *tx) error {
		if err := t.sql.QueryRowContext(ctx, `SELECT id FROM lanes WHERE owner = $1 LIMIT 1`, owner).Scan(new(string)); err != nil {
			return found(err, "owner")
		}
		t.exec(`INSERT INTO holds (owner, data) VALUES ($1, $2) ON CONFLICT (owner) DO UPDATE SET data = excluded.data`, owner, store.JSON{Of: h})
		t.emit(Event{Type: "operator.hold", Owner: owner, By: by.Name, Reason: reason}, nil)
		return nil
	})
}

// Release ends a hold.
func (s *Service) Release(ctx context.Context, by *Token, owner, reason string) error {
	reason, err := checkReason(reason)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(t *tx) error {
		if !t.exec(`DELETE FROM holds WHERE owner = $1`, owner) {
			return Refuse(http.StatusNotFound, "this owner's earnings are not held")
		}
		t.emit(Event{Type: "operator.release", Owner: owner, By: by.Name, Reason: reason}, nil)
		return nil
	})
}

// Holds lists the holds in place. An empty owner means all.
func (s *Service) Holds(ctx context.Context, owner string, p Paging) (Page[Hold], error) {
	var f store.Filter
	f.If("owner = %s", owner)
	return page(ctx, s.db, "holds", "owner", f, p, func(h *Hold) string { return h.Owner })
}
