package llmverify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/llmverify/llm-verify/probes"
)

const stateVersion = 1

type state struct {
	Version    int                `json:"state_version"`
	Plan       *probes.Plan       `json:"plan"`
	Transcript *probes.Transcript `json:"transcript"`
}

// State returns the run so far, for [Run.Restore]. It holds no credential, but
// it holds the seed and any private exchanges, so keep it from the seller.
func (r *Run) State() ([]byte, error) {
	return json.Marshal(state{stateVersion, r.plan, r.transcript})
}

// Restore makes a run that has just been started carry on from an earlier one's
// State, with that one's seed, even if it had been stopped. The two must have the same lane and probes.
func (r *Run) Restore(data []byte) error {
	var s state
	switch err := json.Unmarshal(data, &s); {
	case s.Version > stateVersion:
		return fmt.Errorf("the saved run has format version %d, and this llm-verify reads up to %d", s.Version, stateVersion)
	case err != nil:
		return fmt.Errorf("the saved run is damaged: %w", err)
	case s.Plan == nil || s.Transcript == nil || slices.Contains(s.Transcript.Exchanges, nil):
		return errors.New("the saved run is damaged: it lacks its plan or an exchange")
	case s.Plan.Address != r.plan.Address || s.Plan.Model != r.plan.Model || s.Plan.Dialect != r.plan.Dialect:
		return fmt.Errorf("the saved run is of another lane: %s at %s", s.Plan.Model, s.Plan.Address)
	case s.Plan.Depth != r.plan.Depth || s.Plan.Reference != r.plan.Reference || !slices.Equal(s.Plan.Probes, r.plan.Probes):
		return errors.New("the saved run has another depth, reference or selection")
	}
	s.Plan.Secrets, s.Transcript.Stopped = r.plan.Secrets, ""
	r.plan, r.transcript, r.runner, r.resting = s.Plan, s.Transcript, nil, nil
	r.forgetOutage()
	return nil
}

// A run is saved every checkpointEvery steps. A long run against a fast lane would
// spend most of its time on that, so it works workPerSave times as long as its last save took.
const checkpointEvery, workPerSave = 32, 20

func (r *Run) sendAndSave(ctx context.Context, steps []probes.Step) error {
	if r.checkpoint == nil {
		return r.Send(ctx, steps)
	}
	for some := range slices.Chunk(steps, checkpointEvery) {
		if err := r.Send(ctx, some); err != nil || r.Stopped() != "" {
			return cmp.Or(r.save(), err)
		}
		if time.Now().Before(r.nextSave) {
			continue
		}
		if err := r.save(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) save() error {
	start := time.Now()
	state, err := r.State()
	if err == nil {
		err = r.checkpoint(state)
	}
	r.nextSave = time.Now().Add(workPerSave * time.Since(start))
	return err
}
