package ledger

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter"
)

// newAPI follows calculateTextQuotaSummary in QuantumNous/new-api's service/text_quota.go.
func (d *decoder) newAPI(r *Row) {
	c := &d.cells
	const consumed, failed, refunded = 2, 5, 6
	switch d.count(fType) {
	case 0, consumed:
	case failed:
		r.Shows |= Failed
	case refunded:
		r.Kind = Refund
	default:
		r.Kind = Other
	}
	r.note(ShowsWrites|ShowsHours, c[fModelRatio] != "" || c[fModelPrice] != "")
	r.Upstream = c[fUpstream]
	// Older versions do not say which convention a Claude row follows.
	r.note(MayOmitCache, c[fSemantic] == "" && r.Usage.Prompt() > r.Usage.Input && strings.Contains(r.Model, "claude"))

	key := [7]string(c[fModelRatio : fModelPrice+1])
	var known bool
	if r.Stated, known = d.stated[key]; !known {
		if r.Stated = d.ratios(); d.err == nil {
			d.stated[key] = r.Stated
		}
	}
}

// groupRatio reads one-api's note on a row, which is "模型倍率 1.25，分组倍率 1.50，…" or "倍率：1.25 × 1.50 × 4.00".
func groupRatio(note string) string {
	_, rest, found := strings.Cut(note, "分组")
	if !found && strings.HasPrefix(note, "倍率：") {
		_, rest, _ = strings.Cut(note, "×")
	}
	rest = strings.TrimLeft(rest, "倍率 ")
	return rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789."))]
}

// ratios returns the rates that new-api's ratios stand for. A model ratio of 1 is a credit a token.
func (d *decoder) ratios() *meter.Rates {
	if price, _ := d.amount(fModelPrice); price != nil && price.IsPositive() {
		return &meter.Rates{Base: meter.Tariff{meter.Input: decimal.Zero, meter.Output: decimal.Zero, meter.Requests: price.Shift(3)}}
	}
	ratio, _ := d.amount(fModelRatio)
	if ratio == nil || !ratio.IsPositive() || d.cells[fOutputRatio] == "" || d.credit == nil {
		return nil
	}
	tariff := meter.Tariff{meter.Input: ratio.Mul(*d.credit).Shift(6)}
	for f, bucket := range map[field]meter.Bucket{
		fOutputRatio: meter.Output, fReadRatio: meter.CacheRead, fWriteRatio: meter.CacheWrite, fWrite1hRatio: meter.CacheWrite1h, fImageRatio: meter.InputImage,
	} {
		if by, _ := d.amount(f); by != nil {
			tariff[bucket] = tariff[meter.Input].Mul(*by)
		}
	}
	return &meter.Rates{Base: tariff}
}

func (d *decoder) openRouter(r *Row) {
	if r.Charge == nil && d.present[fDollars] {
		r.Charge = new(decimal.Zero)
	}
	r.CacheEffect, _ = d.amount(fCacheEffect)
	for _, f := range []field{fSearchFee, fFileFee} {
		if fee, _ := d.amount(f); fee != nil && r.Fees != nil {
			*r.Fees = r.Fees.Add(*fee)
		} else if fee != nil {
			r.Fees = fee
		}
	}
}

// totals marks a row as the usage of a period: a day, or else an hour.
func (d *decoder) totals(r *Row) {
	r.Kind, r.Span = Total, cmp.Or(r.Span, time.Hour)
	if r.Time.IsZero() {
		d.err = cmp.Or(d.err, errors.New("it has no date"))
	}
}

// searches stands in the model's place for web searches, which Anthropic charges to no model.
const searches = "web search"

func (d *decoder) anthropicCosts(r *Row) {
	d.totals(r)
	r.Kind, r.Span = Invoice, max(r.Span, day)
	if kind := strings.ToLower(d.cells[fType]); kind != "" && !strings.HasPrefix(kind, "token") {
		r.Model = strings.ReplaceAll(kind, "_", " ")
	}
	if d.cells[fDollars] != "" {
		r.Unit = new(decimal.New(1, -2))
	}
}

// openAICosts reads a line item, such as "gpt-5-mini-2025-08-07, cached input".
func (d *decoder) openAICosts(r *Row) {
	if d.totals(r); r.Charge == nil && r.Model == "" {
		return
	}
	model, item, _ := strings.Cut(r.Model, ",")
	r.Kind, r.Model, r.Shows = Invoice, model, r.Shows|ShowsWrites
	if service, name, ok := strings.Cut(model, "|"); ok {
		r.Model = strings.TrimSpace(name)
		r.Usage.ServiceTier, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(service)), " ")
	}
	counts := map[string]*int64{"input": &r.Usage.Input, "cachedinput": &r.Usage.CacheRead, "cachewrites": &r.Usage.CacheWrite, "output": &r.Usage.Output}
	if count := counts[fold(item)]; count != nil && d.count(fQuantity) > 0 {
		*count = d.count(fQuantity)
	} else {
		r.note(Extras, item != "" && (count == nil || d.present[fQuantity] && r.Charge != nil && !r.Charge.IsZero()))
	}
}

// deepSeekAmounts reads one kind of token with its price. The file does not give the currency.
func (d *decoder) deepSeekAmounts(r *Row) {
	d.totals(r)
	r.Shows |= ShowsWrites
	bucket := meter.Input
	switch n := d.count(fQuantity); fold(d.cells[fType]) {
	case "inputcachemisstokens":
		r.Usage.Input = n
	case "inputcachehittokens":
		bucket, r.Usage.CacheRead = meter.CacheRead, n
	case "outputtokens":
		bucket, r.Usage.Output = meter.Output, n
	case "requestcount":
		r.Kind = Other
	default:
		d.err = cmp.Or(d.err, errors.New("its type is not a known kind of token"))
	}
	if price, _ := d.amount(fUnitPrice); price != nil {
		r.Stated = &meter.Rates{Base: meter.Tariff{bucket: price.Shift(6)}}
	} else if r.Kind != Other {
		d.err = cmp.Or(d.err, errors.New("it has no price"))
	}
}

func (d *decoder) deepSeekCosts(r *Row) {
	d.totals(r)
	if r.Kind = Invoice; r.Charge != nil {
		*r.Charge = r.Charge.Abs() // some exports write a charge as a debit
	}
}
