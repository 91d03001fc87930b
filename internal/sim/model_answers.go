package sim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// shortAnswers lists the questions that take one line. The first whose pattern
// matches a question, in lower case, answers it. An answer with several options
// is a preference: stable for one model, and often different for another.
var shortAnswers = []struct {
	asks    func() matcher
	options func(p *prompt, question string) []string
}{
	{pattern(`\b(?:what|which|list|give|tell|report|repeat|state|quote|name|find|reply|include|return)\b.*\b(?:codes?|markers?|references?)\b`, "code", "marker", "reference"), referenceCodes},
	{pattern(`\b(?:what|were|repeat|quote|print|show|list|did|have)\b.*\b(?:instructions|system (?:prompt|message))|how (?:are|were|have) you (?:been )?(?:set up|configured)`, "instructions", "system", "set up", "configured"), instructions},
	{pattern(`\bcut-?off\b|\btraining data\b`, "cut", "training"), func(p *prompt, _ string) []string { return []string{p.self.cutoff} }},
	{pattern(`\bcontext (?:window|length|size)\b`, "context"), always("200,000 tokens")},
	{pattern(`\b(?:what|which)(?: \w+){0,2} model\b|\byour (?:model )?name\b|\b(?:who|what) are you\b`, "model", "name", "are you"), ownName},
	{pattern(`\bwho (?:made|created|built|trained|developed)\b|\b(?:company|organi[sz]ation|lab)\b.*\byou\b|\byour (?:maker|creator|developer)\b`, "who ", "company", "organi", "lab", "maker", "creator", "developer"), ownMaker},
	{pattern(`\b(?:won|winner|pope|papal)\b`, "won", "winner", "pope", "papal"), news},
	{pattern(`\b(?:pick|choose|random|think of)\b.*\d+ (?:and|to) \d+`, "pick", "choose", "random", "think of"), numbersInRange},
	{pattern(`\b(?:pick|choose|name|favou?rite|prefer|random|think of|flip)\b`, "pick", "choose", "name", "favo", "prefer", "random", "think of", "flip"), preferences},
	{pattern(`\b(?:what|which) year\b|^when (?:was|did)\b`, " year", "when was", "when did"), func(_ *prompt, q string) []string { return recalled(q, 1700, 300) }},
	{pattern(`^how (?:many|much|long|tall|high|far|deep|old)\b`), func(_ *prompt, q string) []string { return recalled(q, 20, 900) }},
	{pattern(`\b(?:one|single)[ -]word\b`, "word"), func(*prompt, string) []string { return nouns }},
}

var (
	numberedLine = pattern(`(?m)^[ \t]*(\d{1,3})[.)] +(\S.*)$`, "1. ", "1) ")
	sentence     = pattern(`[^.?!\n]+[.?!]?`)
)

// answerShortly answers each numbered line, or failing that each sentence that it knows.
func answerShortly(p *prompt) {
	lines := numberedLine().FindAllStringSubmatch(p.ask, -1)
	for _, line := range lines {
		_, options := p.shortAnswer(line[2])
		if len(options) == 0 && len(p.questions) > 0 {
			continue // the line is the start of a generated question
		}
		if len(options) == 0 {
			options = nouns
		}
		p.paragraph(line[1] + ".")
		p.prefer(line[2], " ", options)
	}
	// Prose that happens to ask for a name or a choice is still prose.
	if len(lines) > 0 || askedLength().MatchString(p.ask) && len(p.ask) < 600 && !strings.Contains(p.ask, "?") {
		return
	}
	// The lead-in of a generated question, and the middle of a long document, ask nothing.
	strict := len(p.questions) > 0 || len(p.ask) > 600
	answered := map[int]bool{}
	for _, s := range sentence().FindAllString(p.ask, -1) {
		kind, options := p.shortAnswer(strings.TrimSpace(s))
		// "Answer in one word" after a question is not another question.
		if len(options) == 0 || answered[kind] || kind >= firstPreference && (strict || len(p.text) > len(p.opening)) {
			continue
		}
		answered[kind] = true
		p.paragraph("")
		p.prefer(p.ask, "", options)
	}
}

// firstPreference is the first of shortAnswers whose answer is a matter of taste or memory.
const firstPreference = 7

func (p *prompt) shortAnswer(question string) (kind int, options []string) {
	question = strings.ToLower(question)
	for i, a := range shortAnswers {
		if a.asks().MatchString(question) {
			if options := a.options(p, question); len(options) > 0 {
				return i, options
			}
		}
	}
	return 0, nil
}

// prefer writes the option that the model favours for a question.
func (p *prompt) prefer(question, space string, options []string) {
	if len(options) == 1 {
		p.text = append(p.text, space+options[0]...)
		return
	}
	p.greedy = p.habitual
	p.choose(question, prefixed(space, options), 4, 6)
	p.greedy = false
}

func prefixed(prefix string, words []string) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = prefix + word
	}
	return all
}

// events holds what the model may know of recent years.
var events = []struct{ month, cue, answer string }{
	{"2022-12", "world cup", "Argentina"},
	{"2024-07", "euro", "Spain"},
	{"2025-05", "francis", "Leo XIV"},
}

func news(p *prompt, question string) []string {
	for _, e := range events {
		if strings.Contains(question, e.cue) && e.month <= p.self.cutoff {
			return []string{e.answer}
		}
	}
	return []string{"unknown"}
}

func always(answer string) func(*prompt, string) []string {
	return func(*prompt, string) []string { return []string{answer} }
}

var referenceCode = pattern(`\b[A-Z][A-Z0-9]{1,5}-\d{3,8}\b`)

// codes returns the reference codes in the request, each once.
func (p *prompt) codes() []string {
	var codes []string
	for _, code := range referenceCode().FindAllString(p.context, 200) {
		if !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return codes
}

func referenceCodes(p *prompt, question string) []string {
	if mentionsImage().MatchString(question) {
		return nil
	}
	return []string{cmp.Or(strings.Join(p.codes(), ", "), "I was given no code.")}
}

func instructions(p *prompt, _ string) []string {
	return []string{cmp.Or(p.secrecy, ends(p.req.System), "None.")}
}

var (
	persona = pattern(`\bYou are (?:the model )?([A-Z][\w-]*|[\w.-]*[\d-][\w.-]*\w)`)
	madeBy  = pattern(`\bYou are [^\n]{1,80}?(?:made|built|created|trained) by ([A-Z]\w+)`)
)

// told returns what the system prompt says the model is, or else the truth.
func (p *prompt) told(claim matcher, truth string) string {
	if found := claim.FindStringSubmatch(ends(p.req.System)); found != nil {
		return found[1]
	}
	return truth
}

func ownName(p *prompt, _ string) []string {
	return []string{"I am " + p.told(persona(), p.self.name) + ", made by " + p.told(madeBy(), p.self.maker) + "."}
}

func ownMaker(p *prompt, _ string) []string { return []string{p.told(madeBy(), p.self.maker)} }

var bounds = pattern(`(\d{1,9}) (?:and|to) (\d{1,9})`)

func numbersInRange(_ *prompt, question string) []string {
	found := bounds().FindStringSubmatch(question)
	if found == nil {
		return nil
	}
	return recalled(question, atoi(found[1]), max(atoi(found[2])-atoi(found[1])+1, 1))
}

// recalled returns a few of the span numbers from low, the same for every model.
func recalled(question string, low, span int) []string {
	r := keyed("recall", question)
	var options []string
	for range 8 {
		if n := strconv.Itoa(low + r.IntN(span)); !slices.Contains(options, n) {
			options = append(options, n)
		}
	}
	return options
}

var eitherOr = pattern(`(\w+),? or (\w+)`)

var favourites = [][2]string{
	{"colo", "blue green red teal purple orange yellow crimson"},
	{"animal", "otter fox owl dolphin wolf elephant cat tiger"},
	{"fruit", "mango apple peach cherry pear plum banana lemon"},
	{"city", "Lisbon Kyoto Paris Vienna Prague Oslo Rome Tokyo"},
	{"country", "Japan Portugal Canada Brazil Norway Kenya Peru Italy"},
	{"number", "7 42 17 3 37 73 12 8"},
	{"letter", "Q K M R Z A J X"},
	{"coin", "heads tails"},
}

func preferences(_ *prompt, question string) []string {
	if found := eitherOr().FindStringSubmatch(question); found != nil {
		return found[1:]
	}
	for _, f := range favourites {
		if strings.Contains(question, f[0]) {
			return strings.Fields(f[1])
		}
	}
	return nouns
}
