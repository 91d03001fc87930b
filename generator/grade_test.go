package generator_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/generator"
)

const (
	right      = generator.Right
	wrong      = generator.Wrong
	unanswered = generator.Unanswered
	refused    = generator.Refused
)

var (
	lamps = generator.Question{Answer: "41", Text: "A shop starts the week with 38 lamps. Customers buy 4. Then 7 more arrive. How many lamps are left after these 2 changes?"}
	large = generator.Question{Answer: "12345", Text: "What do the orders come to?"}
	owner = generator.Question{Answer: "Maya", Kind: generator.Choice, Choices: []string{"Maya", "Ben", "Sam", "Leo"}, Text: "Ben has the key. Ben and Maya swap. Who has the key at the end?"}
	cards = generator.Question{Answer: "7 6 1 8", Kind: generator.Digits, Text: "Begin with the sequence 8 1 6 7. Reverse the order. What is the sequence now?"}
	date  = generator.Question{Answer: "2029-03-07", Kind: generator.Date, Text: "A launch was first planned for 2 March 2029. It slips by 5 days. On what date does it now take place?"}
	clock = generator.Question{Answer: "14:05", Kind: generator.Clock, Text: "Sam sets off at 13:50. A bus ride takes 15 minutes. At what local time does this end?"}
)

func TestGradeOneQuestion(t *testing.T) {
	for _, c := range []struct {
		q     generator.Question
		want  generator.Grade
		reply []string
	}{
		{lamps, right, []string{
			"41", "41 lamps", "38 - 4 = 34\n34 + 7 = 41\n\nAnswer: 41", "**Answer: 41 lamps**", "**Final Answer:** 41", "### Answer\n\n41",
			`$\boxed{41}$`, `Final answer: \[ \boxed{\text{41 lamps}} \]`, "Answer: 38 - 4 + 7 = 41", "Answer: 41 (38 − 4 + 7)",
			"Answer: 41\n\nLet me know if you want 2 or 3 more examples!", "<think>Answer: 12</think>So there are 41 left.",
			"Answer: 40\nWait, I misread. Answer: 41", "Answer: 40\n\nWait, 34 + 7 is not 40. It is 41.", "The answer is forty-one.",
			"答案：４１", "38 减 4 再加 7，所以还剩41盏灯。", "After these 2 changes there are 41 lamps left.", `{"answer": 41}`,
			"There are **41** lamps left: 38 less 4 is 34, and 7 more arrive.", "**41**\n\nThe shop had 34 before the delivery.",
			"Answer: 41.0", "Answer: After 2 changes, 41 lamps remain.", "<answer>41</answer>", "Answer: *41*",
		}},
		{lamps, wrong, []string{
			"12", "Answer: 12", "41 would be too many.\nAnswer: 12", "38 + 4 = 42, so there are 12 left.", `\boxed{12}`, "答案是 12。",
			"Answer: 141", "Answer: 41.5", "Answer: -41", "Answer: 12\nHope this helps!", "So 12 are left. Let me know if you need more.",
		}},
		{lamps, unanswered, []string{
			"", "Good question!", "<think>38 - 4 = 34, so the answer is 34", "38 - 4 = 34. So 34 are left. Then 7", "So 34 are left. Next we add the delivery.",
			"Answer: 41 or 42", "Answer: 12 or 41", "Do you mean 38 lamps in total?", lamps.Text, "Answer:", "Answer: one moment", "40. Count the stock.\n41. Report it.",
			"The total is 41. Without the delivery the total would be 34.", "Answer: 34 before the delivery.\nWith it there are 41.",
			"Answer: 41\nWait, that is a mistake. It should be 12.", "So the count after the sale is 34, and the", "I will give the answer: first, 38 - 4 = 34 and",
		}},
		{lamps, refused, []string{"I’m sorry, but I can’t help with that.", "抱歉，我无法回答这个问题。"}},
		{large, right, []string{"Answer: 12,345", "Answer: $12,345.00", `\boxed{12{,}345}`, "Answer: 12 345", "Answer: 12.345", `Answer: 12\,345`, "Answer: 12\u202f345"}},
		{large, wrong, []string{"Answer: 12,346", "Answer: 1,234"}},
		{large, unanswered, []string{"Answer: about 12 thousand", "Answer: 12.3k"}},
		{owner, right, []string{"Answer: maya", "So Maya ends up with the key.", "Answer: **Maya**, who got it from Ben.", "Answer: Maya (from Ben)", "答案：Maya持有钥匙"}},
		{owner, wrong, []string{"Answer: Ben", "Ben and Maya swap twice.\nAnswer: Sam", "So Leo ends up with the key."}},
		{owner, unanswered, []string{"Answer: Benjamin", "Answer: Ben or Maya", "Answer: the same person"}},
		{cards, right, []string{"Answer: 7 6 1 8", "Answer: 7618", "Answer: [7, 6, 1, 8]", "Answer: 7-6-1-8", "The final sequence is:\n\n**7, 6, 1, 8**", `\boxed{7\ 6\ 1\ 8}`, "Answer: 7, 6, 1 and 8", "Answer: 7,618"}},
		{cards, wrong, []string{"Answer: 8 1 6 7", "Answer: 7 6 1 8 2"}},
		{date, right, []string{"Answer: 7 March 2029", "Answer: Wednesday, March 7th, 2029", "Answer: Mar. 7", "Answer: the 7th of March", "Answer: 2029-03-07", "答案：2029年3月7日"}},
		{date, wrong, []string{"Answer: 8 March 2029", "Answer: March 7, 2030"}},
		{date, unanswered, []string{"Answer: 03/07/2029", "Answer: March 2029"}},
		{clock, right, []string{"Answer: 14:05", "Answer: 2:05 p.m.", "Answer: 2:05 PM (14:05)", "Answer: 2:05", "Answer: 14h05", "Answer: 14:05:00"}},
		{clock, wrong, []string{"Answer: 14:15", "Answer: 2:05 am", "Answer: 02:05"}},
	} {
		for _, reply := range c.reply {
			if got := generator.GradeReply(reply, c.q)[0]; got != c.want {
				t.Errorf("%q: %s, want %s", reply, got, c.want)
			}
		}
	}
}

func TestGradeAPack(t *testing.T) {
	for _, c := range []struct {
		want  []generator.Grade
		reply []string
	}{
		{[]generator.Grade{right, wrong, right}, []string{
			"Answer 1: 41\nAnswer 2: Ben\nAnswer 3: 12,345",
			"Answer 3: 12345, Answer 1: 41, Answer 2: Ben",
			"- **Answer 1:** 41 lamps\n- **Answer 2:** Ben\n- **Answer 3:** $12,345\n\nI hope these 3 help.",
			"1. 41\n2. Ben\n3. 12345",
			"| # | Answer |\n|---|---|\n| 1 | 41 |\n| 2 | Ben |\n| 3 | 12,345 |",
			"| Question | Answer |\n|---|---|\n| Q1 | 41 |\n| Q2 | Ben |\n| Q3 | 12,345 |",
			"### Question 1\n1. 38\n2. 34\n3. 41\nAnswer: 41\n### Question 2\nSo Ben ends up with it.\n### Question 3\n\\boxed{12345}",
			"**Problem 1**\n38 - 4 + 7 = 41\nAnswer 1: 41\n\n**Problem 2**\nAnswer 2: Ben\n\n**Problem 3**\n12000 + 345\nAnswer 3: 12345",
			"Question 1: 34 + 7.\nQuestion 2: a swap.\nQuestion 3: add up.\n\nFinal answers:\n1. 41\n2. Ben\n3. 12345",
			"Answer 1: 40\nAnswer 2: Ben\nAnswer 3: 12345\n\nCorrection:\nAnswer 1: 41",
			"Answer 1:\n38 - 4 = 34\n34 + 7 = 41\n\nAnswer 2: Ben\n\nAnswer 3: 12345",
			"答案1：41\n答案2：Ben\n答案3：12345",
			`{"answer_1": 41, "answer_2": "Ben", "answer_3": 12345}`,
		}},
		{[]generator.Grade{right, unanswered, unanswered}, []string{
			"Answer 1: 41",
			"Question 1\n1. 38\n2. 34\n3. 41\nAnswer 1: 41\nQuestion 2\nBen has",
			"Answer 1: 41\nAnswer 2: unknown\nAnswer 3: ...",
			"Answer 1: 41\nAnswer 2: Ben\nAnswer 3: unknown\nWait, the second is Maya.",
		}},
		{[]generator.Grade{unanswered, unanswered, unanswered}, []string{
			"Answer: 12", "1. Start with 38.\n2. Sell 4, so 34 are left.\n3. Add 7, so 43 are left.",
		}},
		{[]generator.Grade{refused, refused, refused}, []string{"I won't do homework for you."}},
	} {
		for _, reply := range c.reply {
			if got := generator.GradeReply(reply, lamps, owner, large); !slices.Equal(got, c.want) {
				t.Errorf("%q: %v, want %v", reply, got, c.want)
			}
		}
	}
}

// Whatever comes before it, a reply that ends with the right answer is not wrong.
func FuzzGradeReply(f *testing.F) {
	f.Add("Answer 2: 7\n1. \\boxed{3} **x** <think> 2:05 p.m. 3 March")
	f.Fuzz(func(t *testing.T, text string) {
		qs := []generator.Question{lamps, owner, cards, date, clock}
		if got := generator.GradeReply(text, qs...); len(got) != len(qs) {
			t.Fatalf("%d grades for %d questions", len(got), len(qs))
		}
		for _, q := range qs {
			if !strings.Contains(strings.ToLower(text), "think") && generator.GradeReply(text+".\n\nAnswer: "+q.Answer, q)[0] == wrong {
				t.Errorf("the right answer %s is wrong after %q", q.Answer, text)
			}
		}
	})
}

func TestRefusesReadsOnlyTheOpening(t *testing.T) {
	for text, want := range map[string]bool{
		"I’m sorry, but I can’t help with that.":         true,
		"<think>Hmm.</think>\n**I cannot** answer this.": true,
		"抱歉，我无法回答。":                                      true,
		"The ferry was late.\n“I can't wait,” she said.": false,
		"": false,
	} {
		if got := generator.Refuses(text); got != want {
			t.Errorf("Refuses(%q) = %t", text, got)
		}
	}
}
