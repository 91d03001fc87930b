package bpe

// A Counter counts the tokens of the text written to it, however the writes
// divide it, even within a character. It holds only the text since the last
// word break, and a few kilobytes more. With a split pattern that this package
// does not know, it holds all the text.
//
// A Counter is not safe for concurrent use.
type Counter struct {
	tokenizer *Tokenizer
	settled   int    // tokens that no later write can change
	pending   []byte // the text after them
	settleAt  int    // the length of pending at which to look for a cut
}

const (
	// minPending spreads the cost of settling over many small writes.
	minPending = 4 << 10
	// maxWrite bounds how much of one large write is copied at a time.
	maxWrite = 1 << 20
)

// NewCounter returns a Counter at zero.
func (t *Tokenizer) NewCounter() *Counter {
	return &Counter{tokenizer: t, settleAt: minPending}
}

// Write adds p to the text. It never fails.
func (c *Counter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), maxWrite)
		c.pending, rest = append(c.pending, rest[:n]...), rest[n:]
		if len(c.pending) >= c.settleAt {
			c.settle()
		}
	}
	return len(p), nil
}

// Count returns what [Tokenizer.Count] would for all the text written so far.
// Writing may go on afterwards, and can lower the count by completing a word.
func (c *Counter) Count() int {
	c.settle()
	return c.settled + c.tokenizer.Count(string(c.pending))
}

func (c *Counter) settle() {
	if cuts := c.tokenizer.cuts; cuts != nil {
		text := string(c.pending)
		cut := cuts.last(text)
		c.settled += c.tokenizer.Count(text[:cut])
		c.pending = append(c.pending[:0], text[cut:]...)
	}
	// Doubling keeps the time linear on a text that has no cuts.
	c.settleAt = max(minPending, 2*len(c.pending))
}
