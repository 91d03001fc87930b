package reference

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/llmverify/llm-verify/generator"
	"github.com/llmverify/llm-verify/probes/internal/ask"
)

// mostRecorded bounds the answers that are kept. Beyond it a reference gets no stronger.
const mostRecorded = 5000

// FromRecorded makes a reference from JSON Lines, or a JSON array, of {"prompt", "answer"}
// that a model gave elsewhere at temperature 1, with no system prompt. Answers are
// compared by their first word, or line by line if they are numbered, so each
// prompt should be short to answer and be recorded many times.
func FromRecorded(r io.Reader, model string) (*File, error) {
	all, err := readRecorded(r)
	if err != nil {
		return nil, err
	}
	a, items := &Answers{Numeric: true}, map[string]int{}
	for _, r := range all {
		if _, seen := items[r.prompt]; !seen {
			items[r.prompt], a.Items = len(a.Items), append(a.Items, r.prompt)
		}
		a.Numeric = a.Numeric && strings.Trim(r.answer, "0123456789 .\r\n") == "" && len(ask.Numbered(r.answer)) < 3
	}
	// Recordings come in runs of one prompt, or drift with time, so they are mixed before they are split.
	generator.Rand(0, "recorded").Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	var samples []Sample
	for _, r := range all[:min(len(all), mostRecorded)] {
		if words := a.words(r.answer); slices.ContainsFunc(words, func(w string) bool { return w != "" }) && !generator.Refuses(r.answer) {
			samples = append(samples, Sample{Items: []int{items[r.prompt]}, Words: words})
		}
	}
	if len(samples) < fewestSamples || len(samples) < 5*len(a.Items) {
		return nil, fmt.Errorf("%d answers to %d prompts are too few: record at least %d, and each prompt five times or more", len(samples), len(a.Items), fewestSamples)
	}
	a.split(samples)
	return &File{Version: Version, Model: model, Created: time.Now().UTC().Truncate(time.Second), Salt: rand.Text(), Answers: a}, nil
}

type recorded struct{ prompt, answer string }

func readRecorded(r io.Reader) (all []recorded, err error) {
	data, err := io.ReadAll(bounded(r))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxSize:
		return nil, errors.New("recorded answers are at most 64 MiB")
	case !utf8.Valid(data):
		return nil, errors.New("the file is not UTF-8: save it as that")
	}
	records := json.NewDecoder(bytes.NewReader(data))
	inArray := bytes.HasPrefix(bytes.TrimSpace(data), []byte("["))
	if inArray {
		_, _ = records.Token() // the bracket
	}
	wrong := func(at int64, err error) error {
		rest := bytes.TrimLeft(data[at:], ", \t\r\n")
		return fmt.Errorf(`line %d: %w; each record should be {"prompt": "…", "answer": "…"}`, 1+bytes.Count(data[:len(data)-len(rest)], []byte("\n")), err)
	}
	for records.More() {
		at := records.InputOffset()
		r, err := nextRecorded(records)
		if err != nil {
			return nil, wrong(at, err)
		}
		all = append(all, r)
	}
	at := records.InputOffset()
	if rest := string(bytes.TrimSpace(data[at:])); inArray && rest != "]" || !inArray && rest != "" {
		return nil, wrong(at, errors.New("the file should hold either records or one whole array of them"))
	}
	return all, nil
}

func nextRecorded(records *json.Decoder) (r recorded, err error) {
	var fields struct {
		Prompt string
		Answer json.RawMessage
	}
	if err := records.Decode(&fields); err != nil {
		return r, err
	}
	if json.Unmarshal(fields.Answer, &r.answer) != nil {
		var number json.Number
		if json.Unmarshal(fields.Answer, &number) != nil {
			return r, errors.New("the answer is missing, or is neither text nor a number")
		}
		r.answer = number.String()
	}
	if r.prompt = norm.NFC.String(fields.Prompt); strings.TrimSpace(r.prompt) == "" {
		return r, errors.New("there is no prompt")
	}
	return r, nil
}
