package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A Querier is a database or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// JSON is a column that holds Of as JSON. To be scanned into, Of is a pointer.
type JSON struct{ Of any }

// Value implements [driver.Valuer].
func (j JSON) Value() (driver.Value, error) {
	data, err := json.Marshal(j.Of)
	return string(data), err
}

// Scan implements [sql.Scanner].
func (j JSON) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), j.Of)
}

// Rows returns a value for each row. Fields lists where a row's columns go.
func Rows[T any](ctx context.Context, q Querier, fields func(*T) []any, query string, args ...any) ([]*T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []*T{}
	for rows.Next() {
		v := new(T)
		if err := rows.Scan(fields(v)...); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// All reads a query's one column of JSON.
func All[T any](ctx context.Context, q Querier, query string, args ...any) ([]*T, error) {
	return Rows(ctx, q, func(v *T) []any { return []any{JSON{v}} }, query, args...)
}

// One reads one row of JSON, or returns [sql.ErrNoRows].
func One[T any](ctx context.Context, q Querier, query string, args ...any) (*T, error) {
	v := new(T)
	if err := q.QueryRowContext(ctx, query, args...).Scan(JSON{v}); err != nil {
		return nil, err
	}
	return v, nil
}

// Strings reads a query's one column of text.
func Strings(ctx context.Context, q Querier, query string, args ...any) ([]string, error) {
	rows, err := Rows(ctx, q, func(s *string) []any { return []any{s} }, query, args...)
	all := make([]string, len(rows))
	for i, s := range rows {
		all[i] = *s
	}
	return all, err
}

// A Filter builds a WHERE clause.
type Filter struct {
	conditions []string
	Args       []any
}

// And adds a condition, which has a %s for each value.
func (f *Filter) And(condition string, values ...any) {
	places := make([]any, len(values))
	for i, value := range values {
		f.Args = append(f.Args, value)
		places[i] = fmt.Sprint("$", len(f.Args))
	}
	f.conditions = append(f.conditions, fmt.Sprintf(condition, places...))
}

// If adds a condition on one value, unless that is empty.
func (f *Filter) If(condition, value string) {
	if value != "" {
		f.And(condition, value)
	}
}

// Where returns the clause.
func (f *Filter) Where() string {
	if len(f.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(f.conditions, " AND ")
}

// Time returns a time as a column holds it. The zero time is null.
func Time(t time.Time) sql.NullInt64 { return sql.NullInt64{Int64: t.UnixMilli(), Valid: !t.IsZero()} }

// The options are valid, so neither can fail.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
		return e
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil)
		return d
	})
)

// Pack compresses a large value.
func Pack(data []byte) []byte { return packer().EncodeAll(data, make([]byte, 0, len(data)/8)) }

// Unpacked reads one packed value, or returns [sql.ErrNoRows].
func Unpacked(ctx context.Context, q Querier, query string, args ...any) ([]byte, error) {
	var packed []byte
	if err := q.QueryRowContext(ctx, query, args...).Scan(&packed); err != nil {
		return nil, err
	}
	return unpacker().DecodeAll(packed, nil)
}
