package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// maxRecord bounds one exchange or text. Vendors take requests of up to 100 MB.
const maxRecord = 256 << 20

var errRecordSize = fmt.Errorf("over the limit of %d MiB", maxRecord>>20)

// meterInput is what the line-by-line meter commands share.
type meterInput struct {
	Files    []string `arg:"" optional:"" help:"JSON Lines of exchanges, or one bare body. Standard input if none, or for -."`
	Protocol string   `placeholder:"NAME" help:"Dialect of every line: openai, responses, anthropic or gemini (default: read from each)."`
}

// An answerHead opens every line of output. Reason says why the figures are null.
type answerHead struct {
	ID     json.RawMessage `json:"id"`
	Reason string          `json:"reason,omitempty"`
}

// An answerer returns the line for a record, or for the error in reading one. It is called concurrently.
type answerer func(r *meter.Record, unread error) any

// answerEach writes one line for each record. One that cannot be read gets its
// line too, and makes the command fail at the end.
func (in *meterInput) answerEach(ctx context.Context, con *console, answer answerer) error {
	var dialect wire.Dialect
	if in.Protocol != "" {
		var err error
		if dialect, err = wire.ParseDialect(in.Protocol); err != nil {
			return err
		}
	}
	b := &batch{dialect: dialect, answer: answer}
	err := in.eachFile(ctx, con, func(name string, r io.Reader, out io.Writer) error {
		b.out = out
		r = bufio.NewReaderSize(flushingReader{r, b}, batchBytes)
		err := eachRecord(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), func(place string, data []byte) error {
			b.waiting = append(b.waiting, pending{place: name + place, data: bytes.Clone(data)})
			return ctx.Err()
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return errors.Join(err, b.Flush())
	}, func(name string, err error) any { return answer(&meter.Record{ID: nameID(name)}, err) })
	if err == nil && b.bad > 0 {
		return fmt.Errorf("could not read %d of the records; the first is %w", b.bad, b.first)
	}
	return err
}

// eachFile opens each input, and flushes the output whenever it must wait for more.
// A file that cannot be read gets the line that failed gives, and makes the command fail at the end.
func (in *meterInput) eachFile(ctx context.Context, con *console, read func(name string, r io.Reader, out io.Writer) error, failed func(name string, err error) any) error {
	buffer := bufio.NewWriterSize(con.out, 64<<10)
	files := in.Files
	if len(files) == 0 {
		files = []string{"-"}
	}
	one := func(name string) error {
		if name == "-" {
			// Ctrl-C must end a read that waits on a terminal or an idle pipe.
			r, w := io.Pipe()
			defer r.Close()
			defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
			go func() {
				_, err := io.Copy(w, con.in)
				w.CloseWithError(err)
			}()
			return read("stdin", flushingReader{r, buffer}, buffer)
		}
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		return read(name, f, buffer)
	}
	var failures []error
	for _, name := range files {
		if err := one(name); err != nil {
			failures = append(failures, err)
			if ctx.Err() != nil || writeLine(buffer, failed(name, err)) != nil {
				break
			}
		}
	}
	return errors.Join(append(failures, buffer.Flush())...)
}

// nameID is the id of a line that is about a whole file.
func nameID(name string) json.RawMessage {
	id, _ := json.Marshal(name) // a string always encodes
	return id
}

func writeLine(w io.Writer, line any) error {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	return out.Encode(line)
}

// A flushingReader holds nothing back while it waits.
type flushingReader struct {
	io.Reader
	out interface{ Flush() error }
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// eachRecord yields the lines that are not blank. Input that starts as an event
// stream is one record, and indented JSON is a record for each value.
func eachRecord(r io.Reader, yield func(place string, data []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 256<<10), maxRecord)
	var whole []byte
	n, started := 0, false
	for lines.Scan() {
		n++
		switch line := bytes.TrimSpace(lines.Bytes()); {
		case whole != nil || !started && spansLines(line):
			if whole = append(append(whole, lines.Bytes()...), '\n'); len(whole) > maxRecord {
				return fmt.Errorf("the body is %w: give one record a line", errRecordSize)
			}
		case len(line) > 0:
			started = true
			if err := eachElement(fmt.Sprintf(":%d", n), line, yield); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is %w", n+1, errRecordSize)
	} else if lines.Err() != nil || whole == nil {
		return lines.Err()
	}
	if meter.IsEventStream(whole) {
		return yield("", whole)
	}
	for i, values := 1, json.NewDecoder(bytes.NewReader(whole)); values.More(); i++ {
		var value json.RawMessage
		if start := values.InputOffset(); values.Decode(&value) != nil {
			return yield(fmt.Sprintf(", from value %d on", i), whole[start:])
		}
		if err := eachElement(fmt.Sprintf(", value %d", i), value, yield); err != nil {
			return err
		}
	}
	return nil
}

func spansLines(first []byte) bool {
	return meter.IsEventStream(first) || string(first) == "{" || string(first) == "[" || string(first) == "[{"
}

// eachElement takes a list of records apart. A list of Gemini's chunks is one reply.
func eachElement(place string, data []byte, yield func(string, []byte) error) error {
	if data[0] != '[' || !json.Valid(data) {
		return yield(place, data)
	}
	if d, _ := wire.SniffReply(data); d == wire.Gemini {
		return yield(place, data)
	}
	for i, element := range gjson.ParseBytes(data).Array() {
		if err := yield(fmt.Sprintf("%s, item %d", place, i+1), []byte(element.Raw)); err != nil {
			return err
		}
	}
	return nil
}
