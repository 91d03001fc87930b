package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Layout says what a file cannot say for itself. The zero value suits every known export.
type Layout struct {
	// Columns maps a field, such as "prompt" or "charge", to the name of its column.
	Columns map[string]string
	// Model is the model of rows that name none.
	Model string
	// Dates is "dmy" or "mdy", for a file in which no date shows the order.
	Dates string
	// Credits is how many make one unit of currency. The default is 500,000.
	Credits int64
}

// Limits on a file. A row can hold a whole prompt.
const (
	maxRow   = 64 << 20
	headSize = 256 << 10 // the header must be within this
)

var errRowSize = fmt.Errorf("a row is over %d MiB", maxRow>>20)

// Rows are decoded in batches, on every core. The first batch shows how the file writes its figures.
const batchRows, batchBytes = 2048, 4 << 20

// A record is one row as it stands in the file.
type record struct {
	line    int
	size    int
	cells   []string // of a table
	object  string   // of JSON
	parent  string   // the period that the object is a result of
	problem string
}

// A splitter cuts a file into records. It returns [io.EOF] after the last.
type splitter func() (record, error)

// Read returns the rows of a table or of JSON, in any format that it knows or
// that the layout describes. The stream can be used once.
func Read(name string, r io.Reader, layout Layout) Rows {
	return func(yield func(*Row, error) bool) {
		if err := read(&File{Name: name}, r, layout, yield); err != nil {
			yield(nil, fmt.Errorf("%s: %w", name, err))
		}
	}
}

func read(file *File, r io.Reader, layout Layout, yield func(*Row, error) bool) error {
	if layout.Dates != "" && layout.Dates != dayFirst && layout.Dates != monthFirst {
		return fmt.Errorf("the order of dates is %.20q: use dmy or mdy", layout.Dates)
	}
	in := bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(r, headSize), unicode.BOMOverride(transform.Nop)), headSize)
	head, err := in.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	d := &decoder{file: file, layout: layout}
	var next splitter
	switch text := bytes.TrimSpace(head); {
	case len(text) == 0:
		return errors.New("the file is empty")
	case bytes.HasPrefix(text, []byte("PK\x03\x04")), bytes.HasPrefix(text, []byte("%PDF")), bytes.IndexByte(text[:min(len(text), 512)], 0) >= 0:
		return errors.New("the file is not text: export or save it as CSV or JSON")
	case startsJSON(text):
		next = (&jsonSplitter{in: in, file: file, line: 1}).next
	default:
		if next, err = d.openTable(in, head); err != nil {
			return err
		}
	}
	first, err := nextBatch(next)
	if unfit := d.survey(first); unfit != nil {
		return unfit
	}
	file.Format = d.schema.name

	decoded, done := make(chan chan []Row, runtime.GOMAXPROCS(0)), make(chan struct{})
	defer close(done)
	go func() {
		defer close(decoded)
		for batch := first; ; batch, err = nextBatch(next) {
			rows := make(chan []Row, 1)
			select {
			case decoded <- rows:
			case <-done:
				return
			}
			go func(d decoder, batch []record) { rows <- d.decode(batch) }(*d, batch)
			if err != nil {
				return
			}
		}
	}()
	for batch := range decoded {
		rows := <-batch
		for i := range rows {
			if !yield(&rows[i], nil) {
				return nil
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// startsJSON looks past comments and a Markdown fence, which are then left out.
func startsJSON(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && !bytes.ContainsAny(line[:1], "#/`") {
			return line[0] == '{' || line[0] == '['
		}
	}
	return false
}

func nextBatch(next splitter) ([]record, error) {
	batch := make([]record, 0, batchRows)
	for size := 0; len(batch) < batchRows && size < batchBytes; {
		r, err := next()
		if err != nil {
			return batch, err
		}
		batch, size = append(batch, r), size+r.size
	}
	return batch, nil
}
