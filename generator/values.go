package generator

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

const monthNames = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*`

var (
	numberValue  = pattern(`(?:(?:^|[\s(:=⟦«])(-))?(\d{1,3}(?:[,' ]\d{3})+\b|\d+)(\.\d+)?`)
	digitsValue  = pattern(`\d(?:(?:[ ,-]{0,3}|,? and )\d){2,}`)
	clockValue   = pattern(`\b(\d{1,2})[:.h时点](\d{2})(?::00)?(?:\s?([ap])\.?m\b)?|\b(\d{1,2})\s?([ap])\.?m\b`)
	numericDate  = pattern(`(?:(\d{4})\s?[-/年]\s?(\d{1,2})\s?[-/月]|(\d{1,2})\s?月)\s?(\d{1,2})`)
	writtenDate  = pattern(`\b(?:(\d{1,2})(?:st|nd|rd|th)?(?: of)? ` + monthNames + `|` + monthNames + ` (?:the )?(\d{1,2})(?:st|nd|rd|th)?\b)(?:,? (\d{4}))?`)
	latinWord    = pattern(`[a-z]+`)
	smallNumbers = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen")
	tens         = strings.Fields("twenty thirty forty fifty sixty seventy eighty ninety")
)

// values returns everything in lower-case text that could be an answer to q,
// spelled as q.Answer is. A value that leaves something open, such as a date
// with no year, is completed in q's favour.
func values(q Question, text string) []string {
	switch q.Kind {
	case Choice:
		return choices(q, text)
	case Digits:
		var found []string
		for _, m := range digitsValue().FindAllString(text, -1) {
			digits := slices.DeleteFunc(strings.Split(m, ""), func(s string) bool { return s < "0" || s > "9" })
			found = append(found, strings.Join(digits, " "))
		}
		return found
	case Date:
		return dates(q, text)
	case Clock:
		return clocks(q, text)
	default:
		return numbers(q, text)
	}
}

func numbers(q Question, text string) []string {
	var found []string
	for _, m := range numberValue().FindAllStringSubmatch(text, -1) {
		whole := strings.NewReplacer(",", "", "'", "", " ", "").Replace(m[2])
		if whole = strings.TrimLeft(whole, "0"); whole == "" {
			whole = "0"
		}
		fraction := strings.TrimRight(m[3], ".0")
		if len(m[3]) == 4 && whole+m[3][1:] == q.Answer { // 1.234, as much of Europe writes it
			whole, fraction = q.Answer, ""
		}
		found = append(found, m[1]+whole+fraction)
	}
	// Words count only for the answer: "one" and "two" are too common to accuse on.
	if n, err := strconv.Atoi(q.Answer); err == nil && n >= 0 && n < 100 && spelled(text, n) {
		found = append(found, q.Answer)
	}
	return found
}

// spelled reports whether text holds n, below 100, in English words.
func spelled(text string, n int) bool {
	words := latinWord().FindAllString(text, -1)
	for i := 0; i < len(words); i++ {
		value := slices.Index(smallNumbers, words[i])
		if ten := slices.Index(tens, words[i]); ten >= 0 {
			value = 10 * (ten + 2)
			if i+1 < len(words) {
				if unit := slices.Index(smallNumbers[:10], words[i+1]); unit > 0 {
					value += unit
					i++
				}
			}
		}
		if value == n {
			return true
		}
	}
	return false
}

func choices(q Question, text string) []string {
	options := make([]string, 0, len(q.Choices)+1)
	for _, c := range append([]string{q.Answer}, q.Choices...) {
		options = append(options, strings.ToLower(c))
	}
	// The longest goes first, so that "dark red" is not read as "red".
	slices.SortStableFunc(options, func(a, b string) int { return len(b) - len(a) })
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] >= 'a' && text[i] <= 'z' || text[i] >= '0' && text[i] <= '9')
	}
	var found []string
	for i := 0; i < len(text); i++ {
		if inWord(i - 1) {
			continue
		}
		for _, option := range options {
			if option != "" && strings.HasPrefix(text[i:], option) && !inWord(i+len(option)) {
				found = append(found, option)
				i += len(option) - 1
				break
			}
		}
	}
	return found
}

func dates(q Question, text string) []string {
	var found []string
	add := func(year string, month, day int) {
		if year == "" {
			year, _, _ = strings.Cut(q.Answer, "-")
		}
		found = append(found, fmt.Sprintf("%s-%02d-%02d", year, month, day))
	}
	for _, m := range numericDate().FindAllStringSubmatch(text, -1) {
		add(m[1], atoi(m[2]+m[3]), atoi(m[4]))
	}
	for _, m := range writtenDate().FindAllStringSubmatch(text, -1) {
		add(m[5], strings.Index(monthNames, m[2]+m[3])/4+1, atoi(m[1]+m[4]))
	}
	return found
}

func clocks(q Question, text string) []string {
	var found []string
	for _, m := range clockValue().FindAllStringSubmatch(text, -1) {
		hour, minute := atoi(m[1]+m[4]), atoi(m[2])
		spell := func(hour int) string { return fmt.Sprintf("%02d:%02d", hour%24, minute) }
		switch half := m[3] + m[5]; {
		case half == "p":
			hour = hour%12 + 12
		case half == "a":
			hour %= 12
		case hour <= 12 && !strings.HasPrefix(m[1], "0") && spell(hour+12) == q.Answer:
			hour += 12
		}
		found = append(found, spell(hour))
	}
	return found
}

// atoi reads digits that a pattern has matched; none give 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
