package reference

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Prompts hold plain words only: servers split punctuation in different ways,
// and that alone would change a reply.

// The parts that opening prompts are made from. They give some 800,000
// prompts, and a reference's secret seed picks its own.
const (
	roles = `You are a helpful assistant.|You are a concise writing assistant.|You help a small team with everyday work.|` +
		`You are a friendly assistant for a local library.|You draft short texts for a community newsletter.|You are an assistant inside a notes app.`
	workers = `baker|nurse|gardener|bus driver|carpenter|teacher|fisherman|tailor|librarian|plumber|farmer|waiter|painter|pilot|` +
		`cashier|dentist|mechanic|florist|architect|translator|electrician|photographer|chemist|shepherd|barber|miner|cellist|` +
		`surveyor|potter|lifeguard|accountant|locksmith|brewer|midwife|ranger|jeweller|coach|butcher|sailor|editor`
	things = `kettle|ladder|umbrella|bicycle|lantern|notebook|suitcase|compass|blanket|mirror|hammer|teapot|backpack|violin|` +
		`candle|wheelbarrow|radio|doormat|telescope|basket|scarf|stapler|canoe|toaster|hammock|drum|vase|saddle|kite|anchor|` +
		`bookshelf|thermos|whistle|easel|rug|padlock|sundial|crate|apron|sledge`
	places = `harbour|orchard|train station|desert|mountain village|night market|museum|island|forest|old factory|river delta|` +
		`hospital|farm|castle|airport|canyon|vineyard|swamp|glacier|school|lighthouse|suburb|monastery|stadium|cave|beach|` +
		`greenhouse|ferry|bakery|campsite`
	moods = `quiet|rainy|crowded|frozen|sunny|foggy|noisy|remote|tiny|ancient|windy|empty|colourful|dusty|modern|sleepy`
	asks  = `Write the first sentence of a story about a %[1]s in a %[4]s %[3]s.|` +
		`Give one unusual tip to a %[1]s who has just bought a %[2]s. Reply with one sentence.|` +
		`Describe a %[4]s %[3]s in one vivid sentence.|` +
		`Write one sentence that advertises a %[2]s to a %[1]s.|` +
		`In one sentence, what might a %[1]s worry about in a %[4]s %[3]s?|` +
		`Write one line of a poem about a %[2]s left in a %[3]s.|` +
		`Write one sentence from the diary of a %[1]s who lost a %[2]s.|` +
		`In one sentence, list five things that a %[1]s would pack for a %[4]s %[3]s.|` +
		`Write the first sentence of a news report about a %[2]s found in a %[3]s.|` +
		`Write one sentence of a postcard from a %[4]s %[3]s, sent by a %[1]s.|` +
		`Write one sentence of a customer review of a %[2]s by a %[1]s.|` +
		`Write a caption of one sentence for a photo of a %[1]s with a %[2]s in a %[3]s.`
	chores = `ordered|repaired|returned|counted|moved|cleaned|borrowed|labelled|inspected|delivered`
	days   = `Monday|Tuesday|Wednesday|Thursday|Friday|Saturday`
)

func pick(r *rand.Rand, choices string) string {
	all := strings.Split(choices, "|")
	return all[r.IntN(len(all))]
}

// sentencePrompt asks for one open-ended sentence.
func sentencePrompt(r *rand.Rand) string {
	text := fmt.Sprintf(pick(r, asks), pick(r, workers), pick(r, things), pick(r, places), pick(r, moods))
	return articles.Replace(text)
}

var articles = strings.NewReplacer(" a a", " an a", " a e", " an e", " a i", " an i", " a o", " an o", " a u", " an u")

// workNotes returns about 400 tokens of everyday material for a prompt to travel in.
func workNotes(r *rand.Rand) string {
	var b strings.Builder
	b.WriteString("Here are the notes from our week, for background.\n\n")
	for range 22 + r.IntN(8) {
		fmt.Fprintf(&b, "On %s the %s %s the %s at the %s %s.\n",
			pick(r, days), pick(r, workers), pick(r, chores), pick(r, things), pick(r, moods), pick(r, places))
	}
	b.WriteString("\nI will come back to those later. First I need something else. ")
	return b.String()
}
