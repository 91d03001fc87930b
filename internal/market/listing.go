package market

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/llmverify/llm-verify/internal/market/store"
)

// An Entry is a lane on the market.
type Entry struct {
	ID       string `json:"id"`
	Owner    string `json:"owner"`
	Device   string `json:"device"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Standing
}

// Listing returns the lanes on the market, by model and then in routing order. An empty model means all.
func (s *Service) Listing(ctx context.Context, model string, p Paging) (Page[Entry], error) {
	var f store.Filter
	f.And("place IS NOT NULL")
	f.If("model = %s", model)
	if p.After != "" {
		text, _ := base64.RawURLEncoding.DecodeString(p.After)
		key := strings.Split(string(text), "\n")
		place, err := strconv.ParseInt(key[min(1, len(key)-1)], 10, 32)
		if len(key) != 3 || err != nil || checkNames("", key[0], "", key[2]) != nil {
			return Page[Entry]{}, invalid("after is not the next of a page of the listing")
		}
		if model != "" {
			f.And("(place, id) > (%s, %s)", place, key[2])
		} else {
			f.And("(model, place, id) > (%s, %s, %s)", key[0], place, key[2])
		}
	}
	entries, err := store.All[Entry](ctx, s.db, "SELECT data FROM lanes"+f.Where()+p.clause("model, place, id"), f.Args...)
	return cut(p, entries, func(e *Entry) string {
		return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s\n%d\n%s", e.Model, e.place(), e.ID))
	}), err
}
