package market

import (
	"context"
	"fmt"

	"github.com/llmverify/llm-verify/internal/market/store"
)

// Paging asks for one page of a list.
type Paging struct {
	Limit int    `query:"limit" minimum:"1" maximum:"500" default:"50"`
	After string `query:"after" maxLength:"1024" doc:"The next of the page before."`
}

// A Page is part of a list.
type Page[T any] struct {
	Items []*T   `json:"items" nullable:"false"`
	Next  string `json:"next,omitempty" doc:"Give this as after for the next page. The last page has none."`
}

func (p Paging) limit() int {
	if p.Limit <= 0 {
		return 50
	}
	return p.Limit
}

// clause asks for one row more than the page holds, which shows whether another page follows.
func (p Paging) clause(order string) string {
	return fmt.Sprintf(" ORDER BY %s LIMIT %d", order, p.limit()+1)
}

func cut[T any](p Paging, rows []*T, key func(*T) string) Page[T] {
	if n := p.limit(); len(rows) > n {
		return Page[T]{rows[:n], key(rows[n-1])}
	}
	return Page[T]{Items: rows}
}

// page reads a page of a table's records, in the order of a column that key gives the value of.
func page[T any](ctx context.Context, q store.Querier, table, column string, f store.Filter, p Paging, key func(*T) string) (Page[T], error) {
	f.If(column+" > %s", p.After)
	rows, err := store.All[T](ctx, q, "SELECT data FROM "+table+f.Where()+p.clause(column), f.Args...)
	return cut(p, rows, key), err
}

// latest is page by id, with the newest first.
func latest[T any](ctx context.Context, q store.Querier, table string, f store.Filter, p Paging, key func(*T) string) (Page[T], error) {
	f.If("id < %s", p.After)
	rows, err := store.All[T](ctx, q, "SELECT data FROM "+table+f.Where()+p.clause("id DESC"), f.Args...)
	return cut(p, rows, key), err
}
