package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

// A jsonSplitter finds the rows in JSON Lines, in a list, or in the pages of an
// API's answer. Unlike a decoder it knows each row's line, and goes on after a broken one.
type jsonSplitter struct {
	in   *bufio.Reader
	file *File
	rest []byte // of the line being read, or of the part of it that is buffered
	line int
	// fresh says that rest starts a line, and midLine that the buffer ended before the line did.
	fresh, midLine bool
	// enclosed says that the rows stand in a list or a page, and byLine that each is a line.
	enclosed, byLine bool
	// member says that the next value belongs to a page, and is not a row.
	member  bool
	object  []byte
	results []record
}

func (s *jsonSplitter) fill() error {
	if len(s.rest) > 0 {
		return nil
	}
	if s.rest != nil && !s.midLine {
		s.line++
	}
	var err error
	s.fresh = !s.midLine
	s.rest, err = s.in.ReadSlice('\n')
	if s.midLine = errors.Is(err, bufio.ErrBufferFull); s.midLine || len(s.rest) > 0 && errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *jsonSplitter) skip(n int) { s.rest, s.fresh = s.rest[n:], false }

func (s *jsonSplitter) next() (record, error) {
	var key []byte
	for len(s.results) == 0 {
		if err := s.fill(); errors.Is(err, io.EOF) && s.enclosed && len(s.object) > 0 {
			s.object = nil
			return record{line: s.line - 1, problem: "the file ends before its list of rows does"}, nil
		} else if err != nil {
			return record{}, err
		}
		if text := bytes.TrimSpace(s.rest); s.byLine && s.fresh && !s.midLine && len(text) > 0 {
			s.skip(len(s.rest))
			s.add(s.line, string(bytes.TrimSuffix(text, []byte(","))))
			continue
		}
		switch c := s.rest[0]; {
		case c == '{':
			if err := s.readObject(); err != nil {
				return record{}, err
			}
		case c == '[' || c == ']':
			s.enclosed, s.object = true, s.object[:0]
			s.skip(1)
		case c == '}' || c == ',' || c <= ' ':
			s.member = s.member && c <= ' '
			s.skip(1)
		case !s.enclosed:
			text := string(s.rest[:min(len(s.rest), 3)]) // enough to tell a comment
			for s.skip(len(s.rest)); s.midLine && s.fill() == nil; {
				s.skip(len(s.rest))
			}
			return record{line: s.line, object: text, problem: "it is not a JSON object"}, nil
		case c == '"':
			key, _, _ = bytes.Cut(s.rest[1:], []byte(`"`))
			s.skip(min(len(key)+2, len(s.rest)))
		default:
			if c == 't' && string(key) == "has_more" {
				s.file.Paged = true
			}
			s.member = c == ':'
			s.skip(1)
		}
	}
	r := s.results[0]
	if len(s.results) > 1 {
		s.results = s.results[1:]
	} else {
		s.results = s.results[:0]
	}
	return r, nil
}

// readObject reads to the end of an object, unless it turns out to be a page of rows: then it stops at the first.
func (s *jsonSplitter) readObject() error {
	line, atMargin, member := s.line, s.fresh, s.member
	s.object, s.member = s.object[:0], false
	broken := func() error {
		s.results, s.object = append(s.results, record{line: line, problem: "the JSON object is not closed"}), nil
		return nil
	}
	for depth, quoted, escaped := 0, false, false; ; {
		if err := s.fill(); errors.Is(err, io.EOF) {
			return broken()
		} else if err != nil {
			return err
		}
		if depth > 0 && s.fresh && (quoted || atMargin && !s.enclosed && s.rest[0] == '{' && s.line == line+1) {
			return broken()
		}
		for i, c := range s.rest {
			switch {
			case escaped:
				escaped = false
			case quoted:
				quoted, escaped = c != '"', c == '\\'
			case c == '"':
				quoted = true
			case c == '{' || c == '[':
				if depth++; depth == 2 && !member && opensRows(append(s.object, s.rest[:i]...)) {
					s.enclosed = true
					s.skip(i)
					return nil
				}
			case c == '}' || c == ']':
				if depth--; depth > 0 {
					continue
				}
				s.object = append(s.object, s.rest[:i+1]...)
				s.skip(i + 1)
				if s.byLine = !s.enclosed && s.line == line && len(bytes.TrimSpace(s.rest)) == 0; !member {
					s.add(line, string(s.object))
				}
				if member || bytes.HasPrefix(bytes.TrimSpace(s.rest), []byte("}")) {
					s.object = s.object[:0]
				}
				return nil
			}
		}
		if s.object = append(s.object, s.rest...); len(s.object) > maxRow {
			return fmt.Errorf("line %d: %w", line, errRowSize)
		}
		s.skip(len(s.rest))
	}
}

// opensRows reports whether the start of an object ends in a key under which pages keep their rows.
func opensRows(start []byte) bool {
	key := bytes.TrimRight(start, "\": \t\r\n")
	switch fold(string(key[bytes.LastIndexByte(key, '"')+1:])) {
	case "data", "items", "logs", "rows", "records":
		return true
	}
	return false
}

// add queues an object, or each of its results if it is a period of OpenAI's or Anthropic's reports.
func (s *jsonSplitter) add(line int, object string) {
	if strings.Contains(object, `[`) {
		if results := gjson.Get(object, "results"); results.IsArray() {
			parent, at := object[:results.Index]+"0"+object[results.Index+len(results.Raw):], 0
			for _, result := range results.ForEach {
				line, at = line+strings.Count(object[at:result.Index], "\n"), result.Index
				s.results = append(s.results, record{line: line, size: len(result.Raw), object: result.Raw, parent: parent})
			}
			return
		}
	}
	s.results = append(s.results, record{line: line, size: len(object), object: object})
}
