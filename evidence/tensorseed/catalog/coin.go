package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/llmverify/llm-verify/evidence/tensorseed/internal/chia"
)

// A CoinState says whether the coin that holds an anchor is the store's latest.
type CoinState struct {
	Height uint32 // of the block that created it
	Spent  bool
	Age    uint32 // blocks since it was spent
	Stale  bool   // spent before the grace window
}

// String returns Tensorseed's label for the state.
func (s CoinState) String() string {
	switch {
	case s.Stale:
		return fmt.Sprintf("stale (spent %d blocks ago)", s.Age)
	case s.Spent:
		return fmt.Sprintf("recently-spent (%d blocks ago)", s.Age)
	}
	return "current"
}

// askCoin records the worst state that any endpoint reports. One that cannot
// be understood is passed over; one that contradicts the proof is believed.
func (cl Client) askCoin(ctx context.Context, a *Anchor) error {
	errs := []error{errors.New("no coin endpoint answered")}
	for _, api := range cl.CoinAPIs {
		state, err := cl.coinAt(ctx, api, a)
		if errors.Is(err, ErrUnanchored) {
			return fmt.Errorf("%s: %w", api, err)
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if a.CheckedBy == nil || state.Spent && state.Age >= a.Coin.Age {
			a.Coin = state
		}
		a.CheckedBy = append(a.CheckedBy, api)
	}
	switch {
	case a.CheckedBy == nil:
		return errors.Join(errs...)
	case a.Coin.Stale:
		return fmt.Errorf("%w: the coin of revision %d is %s", ErrUnanchored, a.Revision, a.Coin)
	}
	return nil
}

func (cl Client) coinAt(ctx context.Context, api string, a *Anchor) (CoinState, error) {
	var reply struct {
		Success bool   `json:"success"`
		Error   string `json:"error"`
		Record  *struct {
			Coin      *chia.Coin `json:"coin"`
			Confirmed uint32     `json:"confirmed_block_index"`
			Spent     bool       `json:"spent"`
			SpentAt   uint32     `json:"spent_block_index"`
		} `json:"coin_record"`
	}
	if err := cl.call(ctx, api, "get_coin_record_by_name", map[string]string{"name": "0x" + a.CoinID}, &reply); err != nil {
		return CoinState{}, err
	}
	record := reply.Record
	switch {
	case reply.Success && record == nil, !reply.Success && strings.Contains(strings.ToLower(reply.Error), "not found"):
		return CoinState{}, fmt.Errorf("%w: there is no coin %s", ErrUnanchored, a.CoinID)
	case !reply.Success || record.Coin == nil:
		return CoinState{}, fmt.Errorf("%s gave no coin record: %.200q", api, reply.Error)
	case record.Coin.ID().String() != a.CoinID:
		return CoinState{}, fmt.Errorf("%w: the record is not of coin %s", ErrUnanchored, a.CoinID)
	case record.Coin.Puzzle != a.puzzle || record.Coin.Amount%2 == 0:
		return CoinState{}, fmt.Errorf("%w: coin %s does not hold the store at root %s", ErrUnanchored, a.CoinID, a.DataLayerRoot)
	case !record.Spent && record.SpentAt == 0:
		return CoinState{Height: record.Confirmed}, nil
	}

	var chain struct {
		State struct {
			Peak struct {
				Height *uint32 `json:"height"`
			} `json:"peak"`
		} `json:"blockchain_state"`
	}
	if err := cl.call(ctx, api, "get_blockchain_state", struct{}{}, &chain); err != nil {
		return CoinState{}, err
	}
	peak := chain.State.Peak.Height
	if peak == nil {
		return CoinState{}, fmt.Errorf("%s gave no peak height", api)
	}
	age := *peak - min(*peak, record.SpentAt)
	return CoinState{Height: record.Confirmed, Spent: true, Age: age, Stale: age > cl.GraceBlocks}, nil
}

func (cl Client) call(ctx context.Context, api, method string, in, out any) error {
	resp, err := cl.Fetch.PostJSON(ctx, strings.TrimRight(api, "/")+"/"+method, in)
	if err != nil {
		return err
	}
	// A gateway's own "not found" is about the route, not the coin.
	if resp.Status/100 != 2 {
		return fmt.Errorf("%s: %s: HTTP %d", api, method, resp.Status)
	}
	if err := json.Unmarshal(resp.Body, out); err != nil {
		return fmt.Errorf("%s: %s: %w", api, method, err)
	}
	return nil
}
