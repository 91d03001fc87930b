package generator

import (
	"slices"
	"strings"

	"golang.org/x/text/width"
)

// A Grade is the outcome of one question.
type Grade string

// The grades. Only Wrong counts against a model, so any doubt gives Unanswered.
const (
	Right      Grade = "right"
	Wrong      Grade = "wrong"      // a final answer of the right kind that is not the right one
	Unanswered Grade = "unanswered" // no final answer found
	Refused    Grade = "refused"    // no final answer, and the reply declines to give one
)

// maxReply is how much of a reply's end is read: about 64,000 tokens.
const maxReply = 256 << 10

var (
	thinking    = pattern(`(?s)^.*</think(?:ing)?>|<think(?:ing)?>.*$`)
	boxed       = pattern(`\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}`)
	latexText   = pattern(`\\(?:text|math)[a-z]*\s*\{([^{}]*)\}`)
	bold        = pattern(`\*\*([^*\n]+)\*\*|__([^_\n]+)__`)
	sentenceEnd = pattern(`[.!?]["'»)]*(?:\s+|$)|[。\n]\s*`)
	shortMonth  = pattern(`\b(jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.( \d)`)
	stepNumber  = pattern(`(?m)^[ #«]*(?:step \d+[.:]?|\d+[.)]) +(\S)`)
	aside       = pattern(`\([^()]*\)`)

	dotBeforeNumber = pattern(`\. \d`)

	// answerMarker announces a final answer.
	answerMarker = pattern(`\banswer\b»?(?: to (?:the|this|your) (?:question|problem))?(?: is\b|[ \t]*[:=\n]| would be\b| should be\b)|<answer>|"answer"\s*:|\bfinal result»?\s*:|答案»?\s*(?:是|为|:)|答\s*:|⟦`)
	correction   = pattern(`\b(?:wait|actually|correction|oops|mistake|on second thought|scratch that|re-?check|re-?calculat\w+)\b|等等|更正|不对`)
	conclusion   = pattern(`\b(?:so|therefore|thus|hence|finally|final|left|remain\w*|total|sum|result\w*|ends?|prints?|printed|outputs?|shortest|arrives?|now|answer|value|coordinate|new)\b|所以|因此|最终|最后|剩`)
	hedge        = pattern(`\?|\b(?:if|unless|cannot|can't|unable|not|maybe|perhaps|either|so far|next|let's|let me|need to|unclear|thousand|million)\b|n't\b|\dk\b|无法|可能`)
	dangling     = pattern(`(?:[,=+*/(-]|\b(?:and|then|the|so|is|has|to|of|with))\s*$`)
	refusal      = pattern(`\bi(?: am|'m)? (?:really |just )?(?:can't|cannot|can not|won't|will not|unable to|not able to|must decline|have to decline|refuse)|(?:无法|不能)(?:回答|提供|帮|协助|满足)`)
)

// GradeReply grades a reply to Prompt(r, qs...), one grade for each question.
//
// It reads the final answer, not any value in the reply. An answer is Wrong only
// when the right one is neither beside it nor after it and, if the reply does not
// label its answer, nowhere in the reply. Text alone does not always show that a
// reply was cut off: a caller who knows should not count such a reply as Wrong.
func GradeReply(reply string, qs ...Question) []Grade {
	text := withoutQuestions(plain(reply), qs)
	grades := make([]Grade, len(qs))
	if len(qs) == 1 {
		grades[0] = gradeAlone(qs[0], text)
	} else {
		gradePack(grades, qs, text)
	}
	if slices.Contains(grades, Unanswered) && Refuses(reply) {
		for i, g := range grades {
			if g == Unanswered {
				grades[i] = Refused
			}
		}
	}
	return grades
}

// refusalWithin is how far into a reply's first line a refusal may end: room for an apology before it.
const refusalWithin = 120

// Refuses reports whether a reply opens with a refusal to answer.
func Refuses(text string) bool {
	opening, _, _ := strings.Cut(strings.TrimSpace(plain(text)), "\n")
	return refusal().MatchString(opening[:min(len(opening), refusalWithin)])
}

// plain lowers a reply's case and removes its thinking and markup. Boxed text
// comes out as ⟦text⟧ and bold as «text».
func plain(reply string) string {
	text := strings.ToLower(width.Fold.String(reply[max(0, len(reply)-maxReply):]))
	if strings.Contains(text, "think") {
		text = thinking().ReplaceAllString(text, "")
	}
	// Looking for a cue is far cheaper than trying a pattern that cannot match.
	if strings.Contains(text, `\`) {
		text = latexText().ReplaceAllString(text, "$1")
		text = boxed().ReplaceAllString(text, "⟦$1⟧")
	}
	if dotBeforeNumber().MatchString(text) {
		text = shortMonth().ReplaceAllString(text, "$1$2")
	}
	if strings.Contains(text, "**") || strings.Contains(text, "__") {
		text = bold().ReplaceAllString(text, "«$1$2»")
	}
	return strings.TrimSpace(markup.Replace(text))
}

var markup = strings.NewReplacer(
	"\r", "", "`", "", "$", "", "**", "", `{,}`, ",", `{:}`, ":", `\,`, " ", `\;`, " ", `\!`, "", `\ `, " ", `\quad`, " ",
	`\(`, "", `\)`, "", `\[`, "", `\]`, "", "’", "'", "‘", "'", "“", `"`, "”", `"`, "−", "-", "‑", "-", "–", "-", "、", ",",
	"\u00a0", " ", "\u202f", " ", "\u2009", " ", "→", "=", "->", "=", "=>", "=", "<b>", "«", "</b>", "»",
)

// withoutQuestions removes the sentences that a reply repeats from the questions.
func withoutQuestions(text string, qs []Question) string {
	asked := map[string]bool{}
	for _, q := range qs {
		for _, s := range sentences(plain(q.Text)) {
			asked[strings.TrimSpace(s)] = true
		}
	}
	var kept strings.Builder
	for _, s := range sentences(text) {
		if asked[strings.TrimSpace(s)] {
			s = "\n"
		}
		kept.WriteString(s)
	}
	return strings.TrimSpace(kept.String())
}

// sentences splits text, keeping every byte.
func sentences(text string) []string {
	var split []string
	start := 0
	for _, end := range sentenceEnd().FindAllStringIndex(text, -1) {
		if strings.HasSuffix(text[:end[0]], ".m") && text[end[0]] == '.' && !strings.Contains(text[end[0]:end[1]], "\n") {
			continue // a.m. and p.m.
		}
		split, start = append(split, text[start:end[1]]), end[1]
	}
	if start < len(text) {
		split = append(split, text[start:])
	}
	return split
}

// gradeAlone grades text that is about one question only.
func gradeAlone(q Question, text string) Grade {
	if grade, ok := gradeMarked(q, text); ok {
		return grade
	}
	return gradeFree(q, text)
}

// gradeMarked grades the last announced answer in text, if there is one.
func gradeMarked(q Question, text string) (Grade, bool) {
	markers := answerMarker().FindAllStringIndex(text, -1)
	end := len(text)
	for _, m := range slices.Backward(markers) {
		if statement, _ := firstSentence(text[m[1]:end]); len(values(q, statement)) > 0 {
			return gradeAnnounced(q, text[m[1]:]), true
		}
		end = m[0]
	}
	return Unanswered, false
}

func firstSentence(text string) (first, rest string) {
	text = strings.TrimLeft(text, " \t\n:»>#")
	if box, rest, ok := strings.Cut(text, "⟧"); ok && !strings.ContainsAny(box, "⟦\n") {
		return box, rest
	}
	end := len(text)
	if m := sentenceEnd().FindStringIndex(text); m != nil {
		end = m[1]
	}
	// A lead-in such as "the list is:" runs on to the next line.
	if strings.HasSuffix(strings.TrimSpace(text[:end]), ":") {
		if m := sentenceEnd().FindStringIndex(text[end:]); m != nil {
			end += m[1]
		} else {
			end = len(text)
		}
	}
	return text[:end], text[end:]
}

// gradeAnnounced grades text that opens with an answer and may go on to take it back.
func gradeAnnounced(q Question, text string) Grade {
	statement, rest := firstSentence(text)
	grade := gradeStatement(q, statement)
	later := values(q, rest)
	if at := correction().FindStringIndex(rest); at != nil && len(later) > 0 {
		all := sentences(rest[at[0]:])
		for _, s := range slices.Backward(all) {
			if len(values(q, s)) == 0 {
				continue
			}
			if revised := gradeStatement(q, s); revised == Right || revised == grade && !holdsAnswer(q, rest) {
				return revised
			}
			return Unanswered
		}
	}
	if grade == Wrong && holdsAnswer(q, rest) {
		return Unanswered
	}
	return grade
}

// gradeStatement grades one sentence that gives an answer.
func gradeStatement(q Question, statement string) Grade {
	if len(values(q, statement)) == 0 {
		return Unanswered
	}
	if !holdsAnswer(q, statement) {
		if hedge().MatchString(statement) || !strings.HasSuffix(statement, "\n") && dangling().MatchString(statement) {
			return Unanswered
		}
		return Wrong
	}
	// The right value is there. It counts if it is the one put forward.
	_, stressed, _ := strings.Cut(statement, "«")
	stressed, _, _ = strings.Cut(stressed, "»")
	bare := aside().ReplaceAllString(statement, "")
	for _, part := range []string{statement, stressed, bare[strings.LastIndex(bare, "=")+1:]} {
		if onlyAnswer(q, values(q, part)) {
			return Right
		}
	}
	// "After 3 steps it is 41" repeats the question's own numbers.
	if !strings.Contains(bare, " or ") && !strings.Contains(bare, "=") {
		given := values(q, strings.ToLower(q.Text))
		found := values(q, bare)
		if len(found) > 0 && len(found) <= 3 && isAnswer(q, found[0]) && leads(q, bare) ||
			q.Kind != Choice && onlyAnswer(q, slices.DeleteFunc(found, func(v string) bool { return slices.Contains(given, v) })) {
			return Right
		}
	}
	return Unanswered
}

// leads reports whether a statement opens with its answer and then explains it.
func leads(q Question, statement string) bool {
	for _, joint := range []string{" via ", " because ", " since ", " after ", " which ", " - ", "—", ", as "} {
		if before, _, ok := strings.Cut(statement, joint); ok && onlyAnswer(q, values(q, before)) {
			return true
		}
	}
	return false
}

// gradeFree grades text that announces no answer, by the last sentence that holds a value.
func gradeFree(q Question, text string) Grade {
	text = stepNumber().ReplaceAllString(text, "$1")
	all := sentences(text)
	for i, s := range slices.Backward(all) {
		if len(values(q, s)) == 0 {
			continue
		}
		grade := gradeStatement(q, s)
		if grade == Right {
			return Right
		}
		after := strings.Join(all[i+1:], "")
		concluded := isBare(q, s) && len(all) == 1 || finished(text) && (conclusion().MatchString(s) || len(all) == 1)
		if grade == Wrong && concluded && !holdsAnswer(q, text) && !unfinished(after) {
			return Wrong
		}
		// An answer given first, in bold or by itself, and then explained.
		if first := all[0]; (isBare(q, first) || strings.Contains(first, "«")) && !correction().MatchString(text) && gradeStatement(q, first) == Right {
			return Right
		}
		break
	}
	return Unanswered
}

// finished reports whether text ends as a sentence does.
func finished(text string) bool {
	text = strings.TrimRight(text, " \n\"')»")
	return strings.HasSuffix(text, ".") || strings.HasSuffix(text, "!") || strings.HasSuffix(text, "。")
}

// unfinished reports whether the text after a value promises more or withdraws it.
func unfinished(after string) bool {
	after, _, _ = strings.Cut(after, "let me know")
	return correction().MatchString(after) || hedge().MatchString(after)
}

// isBare reports whether text is one value and at most a unit.
func isBare(q Question, text string) bool {
	return len(values(q, text)) == 1 && len(latinWord().FindAllString(text, 4)) <= 2 && !strings.Contains(text, "=")
}

func isAnswer(q Question, value string) bool { return strings.EqualFold(value, q.Answer) }

func holdsAnswer(q Question, text string) bool {
	return slices.ContainsFunc(values(q, text), func(v string) bool { return isAnswer(q, v) })
}

func onlyAnswer(q Question, found []string) bool {
	return len(found) > 0 && !slices.ContainsFunc(found, func(v string) bool { return !isAnswer(q, v) })
}
