// Package ledger checks a supplier's log or invoice against prices, and against
// the buyer's own records, and names the cause of each difference.
//
// [Read] turns an export into rows. [Reconcile] streams them, gives an [Entry]
// for each, and returns a [Summary]. docs/check-a-bill.md lists the formats and
// the causes.
package ledger

import (
	"iter"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// Rows is a stream of rows. An error ends it; a row that could not be read does not.
type Rows = iter.Seq2[*Row, error]

// A Row is one line of a ledger, or one of the buyer's records.
type Row struct {
	File *File `json:"file,omitempty"`
	Line int   `json:"line,omitempty"`
	Kind Kind  `json:"kind,omitempty"`
	// Problem says why an Unread row could not be read.
	Problem string `json:"problem,omitempty"`

	ID   string    `json:"id,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Span is the period that a total covers, or how long a request took.
	Span  time.Duration `json:"span,omitempty"`
	Model string        `json:"model,omitempty"`
	// Host is the provider that a router says it used, and Upstream the model
	// that a gateway says it put in Model's place.
	Host     string `json:"host,omitempty"`
	Upstream string `json:"upstream,omitempty"`

	Usage meter.Usage `json:"usage"`
	// Images and ToolPrompt are parts of the prompt: its image tokens, cached or
	// not, and the input that came from the vendor's own tools.
	Images     int64 `json:"images,omitempty"`
	ToolPrompt int64 `json:"tool_prompt,omitempty"`
	Shows      Shows `json:"shows,omitempty"`

	// Charge is nil if the row states none. Currency is empty if it is that of the prices.
	Charge   *decimal.Decimal `json:"charge,omitempty"`
	Currency string           `json:"currency,omitempty"`
	// Fees is the part of Charge that is not for tokens, and is taken as it stands.
	Fees *decimal.Decimal `json:"fees,omitempty"`
	// CacheEffect is what the supplier says that the cache added to the charge, or took off it.
	CacheEffect *decimal.Decimal `json:"cache_effect,omitempty"`
	// Unit is what the format rounds a charge to.
	Unit *decimal.Decimal `json:"unit,omitempty"`
	// Stated holds the rates that the row itself declares, and Multiplier its group ratio.
	Stated     *meter.Rates     `json:"stated,omitempty"`
	Multiplier *decimal.Decimal `json:"multiplier,omitempty"`

	// OtherIDs are further names of a recorded request, such as a gateway's request id.
	OtherIDs []string `json:"other_ids,omitempty"`
}

// A File is where rows came from.
type File struct {
	Name   string `json:"name"`
	Format string `json:"format"`
	// Paged says that the file is one page of a longer answer. It is set once all rows are read.
	Paged bool `json:"paged,omitempty"`
}

// A Kind is what a row is about.
type Kind string

// The kinds.
const (
	Request Kind = ""
	Total   Kind = "total"   // the usage of a period
	Invoice Kind = "invoice" // the charge for a period, whose usage may be in other rows
	Refund  Kind = "refund"
	Other   Kind = "other" // a top-up, a notice or a sum of other rows
	Unread  Kind = "unread"
)

// Shows is a set of facts about a row, beside its figures.
type Shows uint32

// The facts. Their values are stored in reports, so new ones go last.
const (
	// ShowsWrites, ShowsHours and ShowsTier say that the row would state its cache
	// writes, how many of them last an hour, and its service tier.
	ShowsWrites Shows = 1 << iota
	ShowsHours
	ShowsTier
	// ShortContext and LongContext give the tariff of a total.
	ShortContext
	LongContext
	// MayHoldCache says that the input, read as uncached, may include the cache.
	// MayOmitCache says the reverse.
	MayHoldCache
	MayOmitCache
	// Extras marks a charge that is in part for something that the row does not count.
	Extras
	// Free marks a request that the supplier says costs nothing.
	Free
	// Failed marks a request that gave an error or an empty reply, and Cut one
	// that the buyer ended or whose counts are not all known.
	Failed
	Cut
	// Witnessed marks a record that was made from the reply's own bytes. Only
	// such a record says whether it was Streamed.
	Witnessed
	Streamed
	// Refused marks a failure that came with an HTTP error.
	Refused
	// NoCacheCount says that the ledger has no column for cache reads, or for writes that its prompt leaves out.
	NoCacheCount
	// MayOmitReasoning says that nothing shows the output to include the reasoning.
	MayOmitReasoning
)

func (r *Row) has(s Shows) bool { return r.Shows&s != 0 }

// Slice returns rows as a stream.
func Slice(rows []*Row) Rows {
	return func(yield func(*Row, error) bool) {
		for _, r := range rows {
			if !yield(r, nil) {
				return
			}
		}
	}
}
