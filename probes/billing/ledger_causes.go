package billing

import (
	"github.com/shopspring/decimal"

	"github.com/llmverify/llm-verify/meter/ledger"
	"github.com/llmverify/llm-verify/probes"
)

// Money writes an amount to twelve places at most, which drops only a supplier's floating-point noise.
func Money(amount decimal.Decimal, currency string) string {
	return amount.Round(12).String() + " " + currency
}

// TallyText gives a cause with its rows and its amount.
func TallyText(p probes.Phrases, t *ledger.CauseTally, currency string) string {
	if t.Difference.IsZero() {
		return p.Say("%s. Rows: %d.", CauseTitle(p, t), t.Entries)
	}
	return p.Say("%s. Rows: %d, charged %s against %s due.", CauseTitle(p, t), t.Entries, Money(t.Charged, currency), Money(t.Due, currency))
}

// CauseTitle names a tally's cause, with the factor that its largest entries share.
func CauseTitle(p probes.Phrases, t *ledger.CauseTally) string {
	title, _ := Describe(p, t.Standing, t.Cause)
	for _, e := range t.Examples {
		if e.Factor == nil || !e.Factor.Equal(*t.Examples[0].Factor) {
			return title
		}
	}
	switch {
	case len(t.Examples) == 0:
		return title
	case t.Cause == ledger.RoundedUp:
		return p.Say("Rounded up to a multiple of %s", t.Examples[0].Factor)
	}
	return p.Say("Charged at %s times the price", t.Examples[0].Factor)
}

// Describe returns a cause's title, and a sentence on what it means or what to do.
func Describe(p probes.Phrases, standing ledger.Standing, cause ledger.Cause) (title, about string) {
	switch cause {
	case ledger.CacheTwice:
		return p.Say("Cached tokens charged twice"), p.Say("They were charged at the input rate, and again at the cache's own rates.")
	case ledger.CacheAsInput:
		return p.Say("Cached tokens charged as plain input"), p.Say("The cache's own rates were not applied.")
	case ledger.ImageTwice:
		return p.Say("Cached image tokens charged again as input"), p.Say("Part of what was read from the cache was also charged at the input rate, as happens when images have a bucket of their own.")
	case ledger.ReasoningTwice:
		return p.Say("Reasoning charged twice"), p.Say("The output already includes the reasoning, which was added to it again.")
	case ledger.ReasoningOmitted:
		return p.Say("Reasoning not charged"), p.Say("Only the visible output was charged.")
	case ledger.WrongBucket:
		return p.Say("Input charged as output"), p.Say("The output was taken as the total less the prompt, so tool or cache input went at the output rate.")
	case ledger.LongThreshold:
		return p.Say("Long-context threshold leaves out the cache"), p.Say("The prompt is above the threshold with its cached tokens, and was charged at the base rates.")
	case ledger.LongPartial:
		return p.Say("Long-context rates on input and output only"), p.Say("The cache was charged at its base rates.")
	case ledger.LongExcess:
		return p.Say("Long-context rates on part of the request"), p.Say("They were applied to the excess, or bucket by bucket, and not to the whole request.")
	case ledger.LongOmitted:
		return p.Say("Long-context rates not applied"), p.Say("The prompt is above the threshold, and was charged at the base rates.")
	case ledger.LongOnShort:
		return p.Say("Long-context rates below the threshold"), p.Say("They apply only to a prompt that is strictly above it.")
	case ledger.LongPriority:
		return p.Say("Priority rate on top of long-context rates"), p.Say("The price gives these requests no priority rate.")
	case ledger.WrongTier:
		return p.Say("Charged for another service tier"), p.Say("The tier that counts is the one that the reply last states, not the one that was asked for.")
	case ledger.WrongRate:
		return p.Say("Charged at a multiple of the price"), p.Say("If that rate was agreed, give it as the multiplier in a price file.")
	case ledger.RoundedUp:
		return p.Say("Rounded up to a coarse unit"), p.Say("If that rounding was agreed, give it as the places in a price file.")
	case ledger.Duplicate:
		return p.Say("One request charged again"), p.Say("The row repeats an earlier one's id and counts. Make sure that your export did not fetch a page twice.")
	case ledger.FailureCharged:
		return p.Say("Failed request charged"), p.Say("The request gave an error or an empty reply.")
	case ledger.NoOutput:
		return p.Say("Charged with no output"), p.Say("The request may have failed, or have been cancelled by you.")
	case ledger.NotCharged:
		return p.Say("Not charged"), p.Say("The row has tokens, and a charge of nothing.")
	case ledger.NotItemised:
		return p.Say("Charged for something not itemised"), p.Say("The excess could be for the cache, reasoning, long prompts, tools or a service tier, which this export does not show.")
	case ledger.OffPrice:
		return p.Say("Differs from the price"), p.Say("No known mistake gives this charge. Check that the price is the one in force.")
	case ledger.Rounding:
		return p.Say("Rounding"), p.Say("Each row is within one unit of its price. The amount is the summed drift.")
	case ledger.StreamSummed:
		return p.Say("A stream's usage events added up"), p.Say("Each event repeats or replaces the one before, so only the last counts.")
	case ledger.MoreTokens:
		return p.Say("More tokens than recorded"), p.Say("The ledger counts more than your records show.")
	case ledger.FewerTokens:
		return p.Say("Fewer tokens than recorded"), p.Say("The ledger counts fewer than your records show.")
	case ledger.NoRecord:
		return p.Say("Not in your records"), p.Say("Logs often miss cancelled calls and retries. Check too who else has the key.")
	case ledger.NoRow:
		return p.Say("Recorded, but not in the ledger"), p.Say("The export may cover another period.")
	case ledger.RecordAddsCache:
		return p.Say("Your records add the cache to the prompt"), p.Say("The prompt already includes it.")
	case ledger.RecordProvisional:
		return p.Say("Your records may keep a stream's first count"), p.Say("Only the last usage event of a stream is final.")
	case ledger.RecordOmits:
		return p.Say("Your records may leave out the cache or reasoning"), p.Say("They have none, and the ledger's other counts agree with them.")
	case ledger.RecordClock:
		return p.Say("Your records use another time zone"), p.Say("The totals agree once the periods are shifted.")
	case ledger.NoPrice:
		return p.Say("No price is known"), p.Say("Give the model's price with --prices.")
	case ledger.NoCharge:
		return p.Say("Usage with no charge"), p.Say("The amount due is shown. Give the supplier's export of costs too.")
	case ledger.NoUsage:
		return p.Say("A charge with no usage"), p.Say("Give the supplier's export of usage for the same days too, with both grouped by model.")
	case ledger.OtherCurrency:
		return p.Say("Charged in another currency"), p.Say("Nothing is converted. Give prices in the ledger's currency.")
	case ledger.Refunded:
		return p.Say("Refunds"), p.Say("They are not set against any row.")
	case ledger.Overlap:
		return p.Say("In two of the files"), p.Say("The exports overlap, and the row was counted once.")
	}
	switch standing {
	case ledger.Unreadable:
		return p.Say("Could not be read"), p.Say("These rows are in no total.")
	case ledger.Skipped:
		return p.Say("Not charges"), p.Say("Top-ups, notices, idle days and sums of other rows.")
	}
	return p.Say("Exact"), ""
}
