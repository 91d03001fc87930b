package reference

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// mostRecorded bounds the answers that are kept. Beyond it a reference gets no stronger.
const mostRecorded = 5000

// FromRecorded makes a reference from JSON Lines of {"prompt", "answer"} that a
// model gave elsewhere at temperature 1, with no system prompt. Answers are
// compared by their first word, or line by line if they are numbered, so each
// prompt should be short to answer and be recorded many times.
func FromRecorded(r io.Reader, model string) (*File, error) {
	a := &Answers{Numeric: true}
	type recorded struct {
		item   int
		answer string
	}
	var all []recorded
	items := map[string]int{}
	lines := bufio.NewScanner(bounded(r))
	lines.Buffer(nil, MaxSize+2)
	for n, size := 1, 0; lines.Scan(); n++ {
		if size += len(lines.Bytes()) + 1; size > MaxSize {
			return nil, errors.New("recorded answers are at most 64 MiB")
		}
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		prompt, answer, err := readRecorded(lines.Bytes())
		if err != nil {
			return nil, fmt.Errorf(`line %d: %w; each line should be {"prompt": "…", "answer": "…"}`, n, err)
		}
		if _, seen := items[prompt]; !seen {
			items[prompt], a.Items = len(a.Items), append(a.Items, prompt)
		}
		all = append(all, recorded{items[prompt], answer})
		a.Numeric = a.Numeric && strings.Trim(answer, "0123456789 .\r\n") == "" && len(ask.Numbered(answer)) < 3
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	// Recordings come in runs of one prompt, or drift with time, so they are mixed before they are split.
	generator.Rand(0, "recorded").Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	var samples []Sample
	for _, r := range all[:min(len(all), mostRecorded)] {
		if words := a.words(r.answer); slices.ContainsFunc(words, func(w string) bool { return w != "" }) && !generator.Refuses(r.answer) {
			samples = append(samples, Sample{Items: []int{r.item}, Words: words})
		}
	}
	if len(samples) < fewestSamples || len(samples) < 5*len(a.Items) {
		return nil, fmt.Errorf("%d answers to %d prompts are too few: record at least %d, and each prompt five times or more", len(samples), len(a.Items), fewestSamples)
	}
	a.split(samples)
	return &File{Version: Version, Model: model, Created: time.Now().UTC().Truncate(time.Second), Salt: rand.Text(), Answers: a}, nil
}

func readRecorded(line []byte) (prompt, answer string, err error) {
	var fields struct {
		Prompt string
		Answer json.RawMessage
	}
	if err := json.Unmarshal(line, &fields); err != nil {
		return "", "", err
	}
	if json.Unmarshal(fields.Answer, &answer) != nil {
		var number json.Number
		if json.Unmarshal(fields.Answer, &number) != nil {
			return "", "", errors.New("the answer is missing, or is neither text nor a number")
		}
		answer = number.String()
	}
	if strings.TrimSpace(fields.Prompt) == "" {
		return "", "", errors.New("there is no prompt")
	}
	return fields.Prompt, answer, nil
}
