package challenge

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
)

// A Prompt is one challenge: a conversation, or text to complete.
type Prompt struct {
	ID       string    `json:"id"`
	Messages []Message `json:"messages,omitempty"`
	Text     string    `json:"prompt,omitempty"`
	Expected []Step    `json:"expected"`
}

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func promptID(i int) string { return fmt.Sprintf("lp-%04d", i+1) }

func validatePrompts(prompts []Prompt) error {
	if len(prompts) == 0 || len(prompts) > MaxPrompts {
		return fmt.Errorf("a set has 1 to %d prompts, not %d", MaxPrompts, len(prompts))
	}
	seen := make(map[string]bool, len(prompts))
	for _, p := range prompts {
		if p.ID == "" || seen[p.ID] {
			return fmt.Errorf("prompt id %q is empty or repeated", p.ID)
		}
		if seen[p.ID] = true; (len(p.Messages) == 0) == (p.Text == "") {
			return fmt.Errorf("prompt %q needs exactly one of messages and prompt", p.ID)
		}
	}
	return nil
}

// ParsePrompts reads a JSON array of prompts, JSON Lines, or an object with
// "prompts", such as a revealed set. Expected values in it are dropped.
func ParsePrompts(data []byte) ([]Prompt, error) {
	var prompts []Prompt
	for dec := json.NewDecoder(bytes.NewReader(trimMark(data))); ; {
		var raw json.RawMessage
		var doc struct {
			Prompt
			Prompts []Prompt `json:"prompts"`
		}
		err := dec.Decode(&raw)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && raw[0] == '[' {
			err = json.Unmarshal(raw, &doc.Prompts)
		} else if err == nil {
			err = json.Unmarshal(raw, &doc)
		}
		if err != nil {
			return nil, fmt.Errorf(`prompt %d is not a JSON object with "messages" or "prompt": %w`, len(prompts)+1, err)
		}
		if doc.Prompts == nil {
			doc.Prompts = []Prompt{doc.Prompt}
		}
		prompts = append(prompts, doc.Prompts...)
	}
	for i := range prompts {
		if prompts[i].Expected = nil; prompts[i].ID == "" {
			prompts[i].ID = promptID(i)
		}
	}
	return prompts, validatePrompts(prompts)
}

const subjects = `anchor attic badger barley beacon blanket bramble bridge cactus candle canyon carpet cellar chimney
	clover compass copper cricket curtain desert dolphin eclipse engine falcon ferry fiddle fossil fountain furnace
	garlic glacier granite hammer harbour helmet honey island ivory jacket jungle kettle ladder lantern lemon library
	lizard magnet marble meadow mustard needle orchard otter paddle parcel pebble pepper pillow planet pocket puzzle
	quarry rabbit ribbon rocket saddle satchel shovel spider statue teapot thunder ticket tractor trumpet tunnel
	umbrella valley velvet violin volcano wagon walnut whistle willow window wizard yarn zebra`

// Generate returns n random prompts. They are open-ended, so that several first
// tokens are likely. Each has a system message, because engines differ in what
// they add to a conversation that has none.
func Generate(random *rand.Rand, n int) []Prompt {
	words := strings.Fields(subjects)
	systems := []string{"Answer briefly.", "You help people with their writing.", "Reply in plain English.", "Be direct and specific."}
	tasks := []string{
		"Suggest a title for a story that features %s.", "What could a poem about %s open with?",
		"Which is the odd one out, and why: %s?", "Invent a shop name inspired by %s.",
		"My notes say only: %s. What might I have meant?", "Give me a riddle that mentions %s.",
		"Pick your favourite from %s.", "Caption a photograph showing %s.",
	}
	prompts := make([]Prompt, n)
	for i := range prompts {
		var list []string
		for _, at := range random.Perm(len(words))[:5+random.IntN(6)] {
			list = append(list, words[at])
		}
		prompts[i] = Prompt{ID: promptID(i), Messages: []Message{
			{"system", systems[random.IntN(len(systems))]},
			{"user", fmt.Sprintf(tasks[random.IntN(len(tasks))], strings.Join(list, ", "))},
		}}
	}
	return prompts
}

// Sample returns the n prompts that seed picks, in the set's order; all of them if n is 0.
func (s *Set) Sample(seed [32]byte, n int) []Prompt {
	if n <= 0 || n >= len(s.Prompts) {
		return s.Prompts
	}
	ranks := make([][]byte, len(s.Prompts))
	for i, p := range s.Prompts {
		sum := sha256.Sum256(append(seed[:], p.ID...))
		ranks[i] = sum[:]
	}
	last := slices.SortedFunc(slices.Values(ranks), bytes.Compare)[n-1]
	var picked []Prompt
	for i, p := range s.Prompts {
		if bytes.Compare(ranks[i], last) <= 0 {
			picked = append(picked, p)
		}
	}
	return picked
}
