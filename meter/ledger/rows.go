package ledger

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// A tape is a reader that keeps what it has given, so that it can give it again.
type tape struct {
	in   io.Reader
	kept []byte
	at   int
}

func (t *tape) Read(p []byte) (n int, err error) {
	switch {
	case t.at < len(t.kept):
		n = copy(p, t.kept[t.at:])
	case t.at > maxRow:
		return 0, errRowSize
	default:
		if cap(t.kept)-len(t.kept) < len(p) {
			t.kept = slices.Grow(t.kept, max(headSize, len(t.kept)))
		}
		n, err = t.in.Read(p)
		t.kept = append(t.kept, p[:n]...)
	}
	t.at += n
	return n, err
}

// A tableSplitter cuts a table into rows. A stray quotation mark costs only its own line.
type tableSplitter struct {
	header
	tape
	table *csv.Reader
	line  int // at the start of the tape
}

// take drops the first n bytes of the tape.
func (s *tableSplitter) take(n int) {
	s.line += bytes.Count(s.kept[:n], []byte("\n"))
	s.kept, s.at = s.kept[n:], s.at-n
}

func (s *tableSplitter) next() (record, error) {
	for {
		if s.table == nil {
			s.at, s.table = 0, newTableReader(&s.tape, s.separator)
		}
		start := s.table.InputOffset()
		cells, err := s.table.Read()
		size := int(s.table.InputOffset() - start)
		text := bytes.TrimLeft(s.kept[:size], "\r\n")
		s.take(size - len(text))
		r := record{line: s.line, size: len(text), cells: cells}
		first, rest, whole := bytes.Cut(text, []byte("\n"))
		_, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case malformed || whole && errors.Is(err, errRowSize) || err == nil && s.swallows(first, rest):
			r.cells, r.problem = s.reread(first, err)
			s.take(min(len(first)+1, len(text)))
			s.table = nil
			return r, nil
		case err != nil:
			return record{}, err
		}
		s.take(len(text))
		if !slices.Equal(cells, s.names) && slices.ContainsFunc(cells, func(c string) bool { return strings.TrimSpace(c) != "" }) {
			return r, nil
		}
	}
}

// swallows reports whether a row of several lines is really rows between two stray marks: it starts and ends with a whole one.
func (s *tableSplitter) swallows(first, rest []byte) bool {
	rest = bytes.TrimRight(rest, "\r\n")
	whole := func(line []byte) bool { return bytes.Count(line, []byte{byte(s.separator)}) == len(s.names)-1 }
	return len(rest) > 0 && whole(first) && whole(rest[bytes.LastIndexByte(rest, '\n')+1:])
}

// reread takes a mark inside a cell, as in 5" disk, for text. One that opens a cell may hide where the line was cut.
func (s *tableSplitter) reread(line []byte, err error) (cells []string, problem string) {
	if errors.Is(err, csv.ErrBareQuote) {
		lenient := newTableReader(bytes.NewReader(line), s.separator)
		lenient.LazyQuotes = true
		if cells, err := lenient.Read(); err == nil && len(cells) == len(s.names) {
			return cells, ""
		}
	}
	return nil, "a quotation mark is left open or out of place"
}
