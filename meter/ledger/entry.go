package ledger

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// An Entry is the result for one row, or for one day's charge for a model.
type Entry struct {
	File  string    `json:"file,omitempty"`
	Line  int       `json:"line,omitempty"`
	ID    string    `json:"id,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	Model string    `json:"model,omitempty"`

	Standing Standing `json:"standing"`
	Cause    Cause    `json:"cause,omitempty"`
	// Factor is the multiplier of WrongRate, or the unit of RoundedUp.
	Factor *decimal.Decimal `json:"factor,omitempty"`
	// Reason says why a row could not be read or priced.
	Reason string `json:"reason,omitempty"`

	// Charged and Due are nil where they are not known. Difference is the first less the second.
	Charged    *decimal.Decimal `json:"charged,omitempty"`
	Due        *decimal.Decimal `json:"due,omitempty"`
	Difference *decimal.Decimal `json:"difference,omitempty"`
	Currency   string           `json:"currency,omitempty"`

	// Billed is the ledger's counts, and Recorded the buyer's if they were found.
	Billed   *meter.Usage `json:"billed,omitempty"`
	Recorded *meter.Usage `json:"recorded,omitempty"`
	// RecordLine is the line of the buyer's record, and Repeats that of the row which a duplicate repeats.
	RecordLine int `json:"record_line,omitempty"`
	Repeats    int `json:"repeats,omitempty"`

	// Row is what was read. It is nil for a day's charge and for a record with no row.
	Row *Row `json:"-"`
}

// Clone returns a copy that can be kept.
func (e *Entry) Clone() *Entry {
	c := *e
	c.Due, c.Difference, c.Billed, c.Row = clone(e.Due), clone(e.Difference), clone(e.Billed), clone(e.Row)
	return &c
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

// A Standing is what a difference amounts to. Only Overcharge accuses.
type Standing string

// The standings.
const (
	Overcharge  Standing = "overcharge"  // exact arithmetic shows it
	Disputable  Standing = "disputable"  // charged as priced, for a request that gave nothing
	Unexplained Standing = "unexplained" // differs, and an honest cause cannot be ruled out
	Undercharge Standing = "undercharge"
	Misrecorded Standing = "misrecorded" // the buyer's records are the likely fault
	Unreadable  Standing = "unreadable"
	Unchecked   Standing = "unchecked"
	Agrees      Standing = "agrees"
	Skipped     Standing = "skipped" // not a charge
)

// standings lists the standings, the one that matters most first.
func standings() []Standing {
	return []Standing{Overcharge, Disputable, Unexplained, Undercharge, Misrecorded, Unreadable, Unchecked, Agrees, Skipped}
}

// Disputed reports whether the entry is one to take to the supplier.
func (e *Entry) Disputed() bool {
	return e.Standing == Overcharge || e.Standing == Disputable || e.Standing == Unexplained && (e.Difference == nil || e.Difference.IsPositive())
}

// A Cause says why a row has its standing. docs/check-a-bill.md gives the rule for each.
type Cause string

// The causes that the row and the prices can show.
const (
	CacheTwice       Cause = "cache_twice"
	CacheAsInput     Cause = "cache_as_input"
	ImageTwice       Cause = "image_twice"
	ReasoningTwice   Cause = "reasoning_twice"
	ReasoningOmitted Cause = "reasoning_omitted"
	WrongBucket      Cause = "wrong_bucket"
	LongThreshold    Cause = "long_threshold"
	LongPartial      Cause = "long_partial"
	LongExcess       Cause = "long_excess"
	LongOmitted      Cause = "long_omitted"
	LongOnShort      Cause = "long_on_short"
	LongPriority     Cause = "long_priority"
	WrongTier        Cause = "wrong_tier"
	WrongRate        Cause = "wrong_rate"
	RoundedUp        Cause = "rounded_up"
	Duplicate        Cause = "duplicate"
	FailureCharged   Cause = "failure_charged"
	NoOutput         Cause = "no_output"
	NotCharged       Cause = "not_charged"
	NotItemised      Cause = "not_itemised"
	OffPrice         Cause = "off_price"
	Rounding         Cause = "rounding"
)

// The causes that need the buyer's records.
const (
	StreamSummed      Cause = "stream_summed"
	MoreTokens        Cause = "more_tokens"
	FewerTokens       Cause = "fewer_tokens"
	NoRecord          Cause = "no_record"
	NoRow             Cause = "no_row"
	RecordAddsCache   Cause = "record_adds_cache"
	RecordProvisional Cause = "record_provisional"
	RecordOmits       Cause = "record_omits"
	RecordClock       Cause = "record_clock"
)

// The causes of a row that was not checked.
const (
	NoPrice       Cause = "no_price"
	NoCharge      Cause = "no_charge"
	NoUsage       Cause = "no_usage"
	OtherCurrency Cause = "other_currency"
	Refunded      Cause = "refund"
	Overlap       Cause = "overlap"
)
