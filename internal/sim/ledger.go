package sim

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/shopspring/decimal"
)

// A Row is one charge.
type Row struct {
	ID    string // the reply's
	Time  time.Time
	Model string // the name sold
	Tier  string // the service tier: "default" or "priority"
	Tokens
	Charge decimal.Decimal // in US dollars
}

const standard, priority = "default", "priority"

func (c *call) row(t Tokens) Row {
	tier := standard
	if c.reply.ServiceTier == priority {
		tier = priority
	}
	return Row{ID: c.head.ID, Time: time.Now().UTC(), Model: c.lane.config.Model, Tier: tier, Tokens: t, Charge: c.lane.rates.charge(t, tier)}
}

// book enters the call's rows. It comes before the reply's last bytes, so a
// client that has read a reply finds it in the ledger.
func (c *call) book() {
	c.lane.ledger.add(c.rows)
	c.lane.buyerLog.add(c.logged)
}

// Ledger returns what the seller has charged so far, a row for each request that reached a model.
func (l *Lane) Ledger() []Row { return l.ledger.all() }

// BuyerLog returns what a buyer would have recorded: each reply's usage at the list price.
func (l *Lane) BuyerLog() []Row { return l.buyerLog.all() }

// Err returns the error, if any, from writing to Config.Ledger or Config.BuyerLog.
func (l *Lane) Err() error { return errors.Join(l.ledger.err(), l.buyerLog.err()) }

// WriteRows writes rows as CSV, under a header. input_tokens leaves out the
// cache, and output_tokens includes reasoning.
func WriteRows(w io.Writer, rows []Row) error {
	var b book
	b.open(w)
	b.add(rows)
	return b.err()
}

// A book keeps rows, or passes them to a file.
type book struct {
	mu   sync.Mutex
	rows []Row
	file *csv.Writer
}

func (b *book) open(w io.Writer) {
	if w != nil {
		b.file = csv.NewWriter(w)
		// The writer keeps its first error, for err.
		_ = b.file.WriteAll([][]string{{"id", "time", "model", "tier", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens", "charge"}})
	}
}

func (b *book) add(rows []Row) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file == nil {
		b.rows = append(b.rows, rows...)
		return
	}
	for _, r := range rows {
		record := []string{r.ID, r.Time.Format(time.RFC3339Nano), r.Model, r.Tier}
		for _, n := range []int64{r.Uncached(), r.CacheRead, r.CacheWrite, r.Output(), r.Reasoning} {
			record = append(record, strconv.FormatInt(n, 10))
		}
		_ = b.file.Write(append(record, r.Charge.String()))
	}
	b.file.Flush()
}

func (b *book) all() []Row {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.rows)
}

func (b *book) err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file == nil || b.file.Error() == nil {
		return nil
	}
	return fmt.Errorf("write rows: %w", b.file.Error())
}
