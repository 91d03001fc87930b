package reference

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The parts of short items. None has a right answer that we know or need: an
// item is useful when one model keeps giving the same answer, right or wrong.
const (
	kinds = `animal|colour|fruit|city|country|vegetable|musical instrument|bird|tree|flower|sport|metal|planet|language|` +
		`job|board game|spice|river|gemstone|month|dog breed|dessert|drink|tool|fish|cheese|insect|fabric|dance|shape`
	choosing = `Name a random %s.|Pick any %s.|What is your favourite %s?|Think of a %s. Which is it?|Name an unusual %s.`
	towns    = `Visby|Tartu|Kotor|Nelson in New Zealand|Salta|Kandy|Matera|Oulu|Ronda|Sibiu|Evora|Gdynia|Trier|Bergamo|Hobart|` +
		`Cuenca in Ecuador|Jinja|Mysore|Otaru|Pecs|Tromso|Delft|Annecy|Mendoza|Ohrid|Sucre|Tavira|Lucca|Kazan|Ipoh`
	recalling = `In what year was %s first mentioned in writing?|How many metres above sea level is %s?|` +
		`Roughly how many thousand people live in %s?|What is the best known street in %s?|Which dish is %s known for?`
	knowing = `What tool does a %s use most?|Which word best describes a %s?|What first name would suit a %s in a novel?`
)

// shortItems returns n different questions with answers of a word or two:
// preferences, random choices and recall.
func shortItems(r *rand.Rand, n int) []string {
	var items []string
	for len(items) < n {
		var item string
		switch len(items) % 6 {
		case 0, 2, 4:
			item = fmt.Sprintf(pick(r, choosing), pick(r, kinds))
		case 1:
			item = fmt.Sprintf(pick(r, recalling), pick(r, towns))
		case 3:
			item = fmt.Sprintf(pick(r, knowing), pick(r, workers))
		default:
			item = fmt.Sprintf("Pick a random number from 1 to %d.", 10*(1+r.IntN(40)))
		}
		if item = articles.Replace(item); !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// packPrompt asks several items at once, or one alone.
func packPrompt(items []string) string {
	if len(items) == 1 {
		return items[0] + " Answer in one or two words."
	}
	var b strings.Builder
	b.WriteString("I am filling in sample data for a form. Answer each on its own numbered line, in one or two words, and guess if you are unsure.\n")
	for i, item := range items {
		fmt.Fprintf(&b, "\n%d. %s", i+1, item)
	}
	return b.String()
}
