package generator

import (
	"slices"
	"strings"
)

var (
	// answerLabel is "Answer 2:" and its kin.
	answerLabel = pattern(`(?:\banswer|\bans\.?|答案)[ _]?(?:(?:to|for) )?(?:question |problem |q)?[#(]?(\d{1,2})\)?[»"]?(?:\s?[:=)]|\.\s| is\b| -\s| —|\s?\||[ \t]*\n)|(?m:^[-*« ]*a(\d{1,2})»?:)`)
	// heading opens the part of a reply that is about one question.
	heading = pattern(`(?m)^[-*#«>| ]*(?:(?:question|problem|puzzle|task|q|问题|题目?) ?#?(\d{1,2})\b|第 ?(\d{1,2}) ?题)[.:)»| ]*`)
	// listItem is a numbered line or table row, which may as well be a step of the working.
	listItem = pattern(`(?m)^[-*#«>| ]*\(?(\d{1,2})»?(?:[.:]»?\s|\)|\s*\||,\s)`)
)

// A passage is the text from one numbered label to the next.
type passage struct {
	number     int
	start, end int // of the text after the label
}

func passages(text string, labels [][]int) []passage {
	found := make([]passage, len(labels))
	for i, m := range labels {
		found[i] = passage{start: m[1], end: len(text)}
		for group := 2; group < len(m); group += 2 {
			if m[group] >= 0 {
				found[i].number = atoi(text[m[group]:m[group+1]])
			}
		}
		if i > 0 {
			found[i-1].end = m[0]
		}
	}
	return found
}

// gradePack grades a reply to several questions. It trusts labelled answers
// first, then parts headed by a question's number, then a numbered list.
func gradePack(grades []Grade, qs []Question, text string) {
	labelled := passages(text, answerLabel().FindAllStringSubmatchIndex(text, -1))
	headed := passages(text, heading().FindAllStringSubmatchIndex(text, -1))
	listed := lastList(text, len(qs))
	for i, q := range qs {
		grade, at := gradeLabelled(q, text, numbered(labelled, i+1))
		if at < 0 {
			grade, at = gradeHeaded(q, text, numbered(headed, i+1))
		}
		if listed != nil && listed[i].start > at {
			// A list under a heading may be that question's steps, so it cannot accuse.
			if g := gradeListed(qs, text, listed, i); g == Right || g == Wrong && at < 0 && (len(headed) == 0 || announced(text, listed[0])) {
				grade = g
			}
		}
		// A later "wait, the second should be 14" has no label of its own.
		if grade == Wrong && at >= 0 {
			if c := correction().FindStringIndex(text[at:]); c != nil && holdsAnswer(q, text[at+c[0]:]) {
				grade = Unanswered
			}
		}
		grades[i] = grade
	}
}

// numbered returns the passages with a number, last first.
func numbered(all []passage, number int) []passage {
	found := slices.DeleteFunc(slices.Clone(all), func(p passage) bool { return p.number != number })
	slices.Reverse(found)
	return found
}

// gradeLabelled returns the grade of the last labelled answer and where it stands, or -1.
func gradeLabelled(q Question, text string, labelled []passage) (Grade, int) {
	for _, p := range labelled {
		body := text[p.start:p.end]
		if next := heading().FindStringIndex(body); next != nil && next[0] > 0 {
			body = body[:next[0]]
		}
		// Some models use the label as a heading, and work below it.
		if grade, ok := gradeMarked(q, body); ok {
			return grade, p.start
		}
		statement, rest := firstSentence(body)
		if !isBare(q, aside().ReplaceAllString(statement, "")) && len(values(q, rest)) > 0 {
			return gradeFree(q, body), p.start
		}
		if len(values(q, statement)) > 0 {
			return gradeAnnounced(q, body), p.start
		}
	}
	return Unanswered, -1
}

// gradeHeaded is like gradeLabelled, for the parts headed by the question's number.
func gradeHeaded(q Question, text string, headed []passage) (Grade, int) {
	for _, p := range headed {
		body := text[p.start:p.end]
		if next := answerLabel().FindStringIndex(body); next != nil {
			body = body[:next[0]]
		}
		// The last part runs on into any summary, which is about other questions too.
		if next := summary().FindStringIndex(body); next != nil {
			body = body[:next[0]]
		}
		grade := gradeAlone(q, strings.TrimSpace(body))
		if grade == Wrong && len(answerMarker().FindAllStringIndex(body, 2)) > 1 && holdsAnswer(q, body) {
			return Unanswered, p.start
		}
		if grade != Unanswered {
			return grade, p.start
		}
	}
	return Unanswered, -1
}

var summary = pattern(`\b(?:answers|summary|results)\b|汇总|总结`)

// lastList returns the last list numbered from exactly 1 to n.
func lastList(text string, n int) []passage {
	items := passages(text, listItem().FindAllStringSubmatchIndex(text, -1))
	for end := len(items); end >= n && n > 0; end-- {
		run := items[end-n : end]
		whole := end == len(items) || items[end].number != n+1
		for i, item := range run {
			whole = whole && item.number == i+1
		}
		if whole {
			return run
		}
	}
	return nil
}

// announced reports whether a list comes straight after words such as "Final answers".
func announced(text string, first passage) bool {
	before := text[max(0, first.start-80):first.start]
	return strings.Contains(before, "answer") || strings.Contains(before, "答案") || summary().MatchString(before)
}

// gradeListed grades item i of a list. The list accuses only if every item
// gives an answer: otherwise it may be the steps of one question.
func gradeListed(qs []Question, text string, list []passage, i int) Grade {
	grade := Unanswered
	answers := true
	for j, item := range list {
		body := strings.TrimSpace(text[item.start:item.end])
		line, _, _ := strings.Cut(body, "\n")
		cells := strings.Split(strings.Trim(line, "| "), "|")
		g, marked := gradeMarked(qs[j], body)
		switch cell := cells[len(cells)-1]; {
		case marked:
		case isBare(qs[j], cell) && (line == body || j == len(list)-1):
			g = gradeAnnounced(qs[j], cell+body[len(line):])
		default:
			g, answers = gradeFree(qs[j], body), answers && announced(text, list[0])
		}
		if j == i {
			grade = g
		}
	}
	if grade == Wrong && !answers {
		return Unanswered
	}
	return grade
}
