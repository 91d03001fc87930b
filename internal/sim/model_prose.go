package sim

import (
	"strconv"
	"strings"
	"sync"
)

// wordiness is how many words each tier writes when no length is asked for.
var wordiness = map[string]int{"large": 110, "mid": 80, "small": 50, "tiny": 35}

var (
	nouns = []string{
		"river", "garden", "method", "market", "signal", "bridge", "season", "village",
		"pattern", "engine", "journey", "harbor", "record", "forest", "question", "library",
	}
	// grammar holds the words that may fill each slot of a sentence.
	// All are single tokens in the common vocabularies.
	grammar = map[rune]string{
		'S': "The Every One That This Each Another Our",
		'd': "the every one that this each another our",
		't': "the", // few real sentences lack it
		'a': "quiet early narrow steady distant careful bright familiar small modern patient hidden",
		'n': strings.Join(nouns, " "),
		'w': "often rarely slowly still usually sometimes soon also",
		'v': "shapes follows changes reveals supports crosses reflects reaches protects explains meets carries",
		'p': "near beyond beside behind under across within before",
		'c': "and while because although until whenever",
	}
	sentenceShapes = []string{"Sanvtan", "Snwvtan", "Sanvtnpdn", "Snvtncdnvdan", "Sanwvtnpdan"}
)

// spacedGrammar is grammar with a space before each word.
var spacedGrammar = sync.OnceValue(func() map[rune][]string {
	slots := map[rune][]string{}
	for slot, words := range grammar {
		slots[slot] = prefixed(" ", strings.Fields(words))
	}
	return slots
})

var askedLength = pattern(`(?i)\b(\d{1,5}|one|two|three|four|five|a)[ -](?:\w+ )?(word|sentence|paragraph|line)s?\b`, "word", "sentence", "paragraph", "line")

// writeToLength writes prose when a length is named. A lone word or line is the
// form of some other answer, and so is any length beside generated questions but
// a number of words.
func writeToLength(p *prompt) {
	for _, found := range askedLength().FindAllStringSubmatch(p.ask, -1) {
		count := max(atoi(found[1]), map[string]int{"two": 2, "three": 3, "four": 4, "five": 5}[strings.ToLower(found[1])], 1)
		unit := strings.ToLower(found[2])
		alone := len(p.text) == len(p.opening)
		if words := count * map[string]int{"word": 1, "line": 8, "sentence": 8, "paragraph": 60}[unit]; words > 1 && (alone || unit == "word" && count >= 20) {
			p.prose(min(words, longestReply/10))
			return
		}
	}
}

// prose writes whole sentences, to about so many words. Each word depends on
// the prompt and on all the words before it, so two models that part never meet again.
func (p *prompt) prose(words int) {
	p.paragraph("")
	state := digest(p.ask)
	if p.req.MaxTokens > 0 {
		words = min(words, p.req.MaxTokens+5) // the rest would be cut off
	}
	for written := 0; written == 0 || written+4 < words; p.text = append(p.text, '.') {
		for _, slot := range sentenceShapes[state%uint64(len(sentenceShapes))] {
			options := spacedGrammar()[slot]
			if written == 0 {
				options = strings.Fields(grammar[slot])
			}
			key := strconv.FormatUint(state, 16)
			state = digest(key, p.choose(key, options, 2, 0.8))
			written++
		}
	}
}
