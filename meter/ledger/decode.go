package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// A decoder turns one file's records into rows. Each batch has its own copy.
type decoder struct {
	file     *File
	layout   Layout
	schema   *schema
	style    style
	present  [fieldCount]bool
	currency string   // from the header
	header   []column // of a table
	width    int      // the cells that a row cannot do without

	keys     map[string]column // JSON keys as they are spelled
	lastKeys [maxDepth + 1][32]namedColumn
	ratio    struct {
		text  string
		value *decimal.Decimal
	} // the last multiplier
	stated   map[[7]string]*meter.Rates
	credit   *decimal.Decimal
	calendar calendar

	// The record in hand.
	cells [fieldCount]string
	ranks [fieldCount]uint8
	large bool
	err   error
}

// survey learns the format, and how the file writes its figures, from its first records.
func (d *decoder) survey(batch []record) (err error) {
	var names []string
	isJSON := d.schema == nil
	if isJSON {
		seen := map[string]bool{}
		for _, r := range batch[:min(len(batch), headLines)] {
			for _, object := range []string{r.object, r.parent} {
				for key := range gjson.Parse(object).ForEach {
					seen[key.Str] = true
				}
			}
		}
		names = slices.Sorted(maps.Keys(seen))
		if d.schema, err = newSchema(names, d.layout.Columns, true); err != nil || d.schema.name == exchanges {
			return err
		}
	}
	d.keys, d.style.dates = map[string]column{}, d.layout.Dates
	d.style.cacheApart, d.style.reasoningApart = map[string]bool{}, map[string]bool{}
	var debits, credits bool
	for i := range batch {
		d.load(&batch[i])
		for f, text := range d.cells {
			d.present[f] = d.present[f] || text != ""
		}
		for _, f := range []field{fCharge, fDollars, fCents, fUnitPrice, fMultiplier} {
			if digits, negative, _, err := bare(d.cells[f]); err == nil {
				d.style.point = cmp.Or(d.style.point, pointOf(digits))
				debits, credits = debits || negative, credits || !negative && truth(digits) && f != fMultiplier && d.count(fOutput) > 0
			}
		}
		for _, text := range d.cells[fPrompt:fTotal] {
			if digits, _, _, err := bare(text); err == nil && !isJSON {
				d.style.point = cmp.Or(d.style.point, pointOf(digits))
			}
		}
		date, _ := splitTime(d.cells[fTime])
		_, order, _ := numericDate(date)
		d.style.dates = cmp.Or(d.style.dates, order)
		if d.cells[fOutput] != "" && d.count(fReasoning) > d.count(fOutput) && d.err == nil {
			d.style.reasoningApart[d.cells[fModel]] = true
		}
		cache := max(d.count(fCacheRead), d.count(fCached), d.count(fCacheWrite), d.count(fWrite5m))
		if input := d.count(fPrompt) + d.count(fInput); input > 0 && cache > input && d.schema.name == "table" {
			d.style.cacheApart[d.cells[fModel]] = true
		}
	}
	d.style.debits = debits && !credits
	if isJSON && len(names) > 0 {
		return d.checkColumns(names)
	}
	return nil
}

// load puts a record's values in d.cells.
func (d *decoder) load(r *record) {
	d.cells, d.ranks, d.large, d.err = [fieldCount]string{}, [fieldCount]uint8{}, r.size > 2048, nil
	switch {
	case r.problem != "":
		d.err = errors.New(r.problem)
	case r.cells == nil:
		if d.members(r.parent, 0); !d.members(r.object, 0) {
			d.err = errors.New("it is not a JSON object")
		}
	default:
		if len(r.cells) < d.width || len(r.cells) > len(d.header) && strings.TrimSpace(strings.Join(r.cells[len(d.header):], "")) != "" {
			d.err = fmt.Errorf("it has %d cells, and the header has %d", len(r.cells), len(d.header))
		}
		for i, c := range d.header[:min(len(d.header), len(r.cells))] {
			d.set(c, r.cells[i], 0)
		}
	}
}

// maxDepth reaches LiteLLM's metadata.usage_object.prompt_tokens_details.
const maxDepth = 4

func (d *decoder) set(c column, text string, depth int) {
	if c.field == fNone {
		return
	}
	rank := c.rank + uint8(depth)*30
	if c.field != fNested && c.field != fID && c.field != fNote {
		text = norm.NFKC.String(text) // full-width digits, no-break spaces
	}
	switch text = strings.TrimSpace(text); {
	case blank(text):
	case c.field == fNested:
		if depth < maxDepth && text[0] == '{' && !d.members(text, depth+1) {
			d.err = errors.New("the JSON inside it is broken or cut short")
		}
	case depth > 0 && c.rank > 1 && c.field <= fHost: // an inner id or model is of something else
	case d.ranks[c.field] == 0 || rank < d.ranks[c.field]:
		if d.large {
			text = strings.Clone(text) // so that the row does not keep a prompt alive
		}
		d.cells[c.field], d.ranks[c.field] = text, rank
	}
}

func (d *decoder) fail(f field, err error) {
	if err != nil && d.err == nil {
		d.err = fmt.Errorf("%s: %.40q %w", cmp.Or(f.word(), firstWord(d.schema.own[f])), d.cells[f], err)
	}
}

func (d *decoder) count(f field) int64 {
	if d.cells[f] == "" {
		return 0
	}
	n, err := d.style.count(d.cells[f])
	d.fail(f, err)
	return n
}

// amount returns nil for an empty cell.
func (d *decoder) amount(f field) (*decimal.Decimal, string) {
	if d.cells[f] == "" {
		return nil, ""
	}
	n, currency, err := d.style.number(d.cells[f], f == fCredits)
	d.fail(f, err)
	return &n, currency
}

func (d *decoder) decode(batch []record) []Row {
	d.keys, d.stated = map[string]column{}, map[[7]string]*meter.Rates{}
	rows := make([]Row, len(batch))
	for i := range batch {
		r := &rows[i]
		if d.schema.name == exchanges && batch[i].problem == "" {
			*r, d.err = readExchange(batch[i].object)
		} else if d.load(&batch[i]); batch[i].isAside() {
			r.Kind, d.err = Other, nil
		} else if d.err == nil {
			d.row(r)
		}
		if d.err != nil {
			*r = Row{Kind: Unread, Problem: d.err.Error(), ID: r.ID}
		}
		r.File, r.Line = d.file, batch[i].line
	}
	return rows
}

// isAside reports whether a row is a comment, a Markdown fence or a spreadsheet's sum of the others.
func (r *record) isAside() bool {
	if line := r.object; len(r.cells) <= 1 {
		if len(r.cells) == 1 {
			line = r.cells[0]
		}
		return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") || strings.HasPrefix(line, "```")
	}
	for _, cell := range r.cells {
		if cell = strings.TrimSpace(cell); cell != "" {
			return len(cell) < 14 && !isDigit(rune(cell[len(cell)-1])) &&
				slices.Contains([]string{"total", "totals", "grandtotal", "subtotal", "sum", "合计", "总计"}, fold(cell))
		}
	}
	return false
}

func (d *decoder) row(r *Row) {
	c := &d.cells
	r.ID, r.Model, r.Host = c[fID], cmp.Or(c[fModel], d.layout.Model), c[fHost]
	d.period(r)
	d.usage(r)
	d.charge(r)
	switch status := strings.TrimSuffix(strings.ToLower(c[fStatus]), ".0"); {
	case truth(c[fCancelled]) || strings.HasPrefix(status, "cancel") || status == "499":
		r.Shows |= Cut
	case strings.HasPrefix(status, "fail") || status == "error" || len(status) == 3 && (status[0] == '4' || status[0] == '5'):
		r.Shows |= Failed
	}
	r.note(Extras, truth(c[fExtras]))
	r.note(Free, truth(c[fFree]))
	if d.schema.finish != nil {
		d.schema.finish(d, r)
	}
	prompt, output := c[fPrompt] != "" || c[fUncached] != "" || c[fInput] != "", c[fOutput] != "" || c[fVisible] != ""
	counted := prompt || output
	r.note(Extras, prompt && !output) // an embedding, or a count that was lost
	switch charged := r.Charge != nil && !r.Charge.IsZero(); {
	case r.Kind == Other || d.err != nil:
	case charged && r.Charge.IsNegative():
		r.Kind, r.Charge = Refund, new(r.Charge.Neg())
	case r.Kind == Invoice && r.Charge == nil && r.Model != "":
		d.err = errors.New("it has no charge")
	case r.Kind == Refund || r.Kind == Invoice || r.has(Failed):
	case !counted && c[fQuantity] == "" && !charged && (r.Model == "" || r.Kind == Total):
		r.Kind = Other // an idle day
	case r.Model == "":
		d.err = errors.New("it names no model")
	case !counted && r.Kind == Total && charged:
		r.Kind = Invoice
	case !counted && c[fQuantity] == "":
		d.err = errors.New("it has no token counts")
	case output && !prompt:
		d.err = errors.New("it has no count of input tokens")
	}
}

func (r *Row) note(s Shows, is bool) {
	if is {
		r.Shows |= s
	}
}

const day = 24 * time.Hour

// period reads when the row was. A row with an end, a number of requests, or only a date and no id is a total.
func (d *decoder) period(r *Row) {
	var wholeDay bool
	var err error
	if d.cells[fTime] != "" {
		r.Time, wholeDay, err = d.calendar.parse(d.cells[fTime], d.style.dates)
		d.fail(fTime, err)
	}
	if d.cells[fEnd] != "" && !r.Time.IsZero() {
		end, _, err := d.calendar.parse(d.cells[fEnd], d.style.dates)
		d.fail(fEnd, err)
		r.Span = max(0, end.Sub(r.Time))
	} else if wholeDay {
		r.Span = day
	}
	if r.ID == "" && (r.Span >= time.Hour || d.count(fRequests) > 1) {
		r.Kind = Total
	}
}

// usage reads the counts by the meter's rules: the row's own total decides what
// they include, and the columns' names decide what that leaves open.
func (d *decoder) usage(r *Row) {
	c := &d.cells
	n := func(f field) wire.Count { return wire.Count{N: d.count(f), Set: c[f] != ""} }
	u := wire.Usage{
		Input: n(fPrompt), Output: n(fOutput), Total: n(fTotal), Reasoning: n(fReasoning), ToolPrompt: n(fToolPrompt),
		CacheRead: cmp.Or(n(fCacheRead), n(fCached)), CacheWrite5m: n(fWrite5m), CacheWrite1h: n(fWrite1h),
		WebSearches: n(fSearches), Speed: c[fSpeed], Region: c[fRegion],
	}
	u.CacheWrite.N = max(d.count(fCacheWrite), u.CacheWrite5m.N+u.CacheWrite1h.N)
	u.InputModes.Image, u.InputModes.Audio, u.CacheModes.Audio, u.OutputModes.Audio = n(fImages), n(fAudioIn), n(fAudioCached), n(fAudioOut)
	u.InputModes.Audio.N += u.CacheModes.Audio.N
	// What one model's rows show may hold for the others too.
	apart, seen := len(d.style.cacheApart) > 0, d.style.cacheApart[c[fModel]]
	switch {
	case c[fSemantic] != "":
		apart = truth(c[fSemantic]) && !strings.EqualFold(c[fSemantic], "openai") && !strings.EqualFold(c[fSemantic], "gemini")
	case u.Input.Set:
		r.note(MayHoldCache, apart && !seen)
	case c[fUncached] != "":
		u.Input, u.Total, apart = n(fUncached), wire.Count{}, true
	default:
		u.Input, apart = n(fInput), apart || !d.present[fCached]
		r.note(MayHoldCache, apart && !seen)
	}
	if !u.Output.Set || !u.Total.Set && d.style.reasoningApart[c[fModel]] {
		u.Output.N = cmp.Or(u.Output, n(fVisible)).N + u.Reasoning.N
	}
	r.note(MayOmitReasoning, u.Output.Set && !u.Total.Set && !d.style.reasoningApart[c[fModel]] && (len(d.style.reasoningApart) > 0 || !d.present[fReasoning]))
	r.note(NoCacheCount, !u.CacheRead.Set && !d.present[fCacheRead] && !d.present[fCached])
	reply := wire.Reply{Dialect: wire.Responses, Usage: &u, ServiceTier: c[fTier]}
	if apart {
		reply.Dialect = wire.Anthropic
	}
	if truth(c[fBatch]) {
		reply.ServiceTier = "batch"
	}
	r.Usage, _ = meter.ReadUsage(&reply)
	r.Usage.Requests, r.Images, r.ToolPrompt = d.count(fRequests), u.InputModes.Image.N, u.ToolPrompt.N
	r.note(ShowsWrites, d.present[fCacheWrite] || d.present[fWrite5m])
	r.note(NoCacheCount, apart && !r.has(ShowsWrites) && strings.Contains(strings.ToLower(r.Model), "claude"))
	r.note(ShowsHours, d.present[fWrite1h] || d.present[fWrite5m])
	r.note(ShowsTier, c[fTier] != "")
	// Anthropic writes "≤ 200k" or "0-200k", and "> 200k" or "200k - 1M".
	if window := c[fContext]; window != "" {
		long := window[0] == '>' || window[0] != '0' && strings.ContainsAny(window, "-–—")
		r.note(LongContext, long)
		r.note(ShortContext, !long)
	}
}

// creditsPerUnit is the default of one-api and the gateways that descend from it.
const creditsPerUnit = 500_000

func (d *decoder) charge(r *Row) {
	var currency string
	switch c := &d.cells; {
	case c[fDollars] != "":
		r.Charge, currency = d.amount(fDollars)
		currency = cmp.Or(currency, "USD")
	case c[fCharge] != "":
		r.Charge, currency = d.amount(fCharge)
	case c[fCents] != "":
		r.Charge, _ = d.amount(fCents)
		*r.Charge = r.Charge.Shift(-2)
	case c[fCredits] != "":
		if d.credit == nil {
			d.credit = new(unitOf(cmp.Or(d.layout.Credits, creditsPerUnit)))
		}
		r.Charge, _ = d.amount(fCredits)
		*r.Charge, r.Unit = r.Charge.Mul(*d.credit), d.credit
	}
	if r.Charge != nil && d.style.debits {
		*r.Charge = r.Charge.Neg()
	}
	if r.Currency = cmp.Or(currency, d.currency); d.cells[fCurrency] != "" {
		if r.Currency = currencyOf(d.cells[fCurrency]); r.Currency == "" {
			d.fail(fCurrency, errors.New("is not a currency's code"))
		}
	}
	if d.cells[fMultiplier] == "" && d.cells[fNote] != "" {
		d.cells[fMultiplier] = groupRatio(d.cells[fNote])
	}
	if text := d.cells[fMultiplier]; text != d.ratio.text {
		by, _ := d.amount(fMultiplier)
		if d.err != nil {
			return
		}
		// new-api writes -1 for none.
		if d.ratio.text, d.ratio.value = text, by; by != nil && (by.IsNegative() || by.Equal(one)) {
			d.ratio.value = nil
		}
	}
	r.Multiplier = d.ratio.value
}

// unitOf returns what one credit is worth, with no trailing zeros.
func unitOf(credits int64) decimal.Decimal {
	return decimal.RequireFromString(decimal.NewFromInt(1).DivRound(decimal.NewFromInt(credits), 24).String())
}
