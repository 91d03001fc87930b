package wire

import (
	"bytes"
	"iter"
)

// An Event is one server-sent event, or one comment line.
type Event struct {
	Name    string
	Data    []byte
	Comment bool
	// Start and End are its offsets in the body. End is past the blank line.
	Start, End int
	// Complete is false if the body ended before the blank line. A browser
	// drops such an event, but it is evidence.
	Complete bool
}

// Events splits a body into events, as the HTML standard's section on
// server-sent events says.
func Events(body []byte) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		var s Splitter
		s.OnEvent = func(e Event) {
			e.Data = bytes.Clone(e.Data)
			s.stopped = s.stopped || !yield(e)
		}
		_, _ = s.Write(body) // never fails
		s.Close()
	}
}

// A Splitter finds the events in a stream that is written to it in pieces of
// any size. It holds one event at a time.
type Splitter struct {
	// OnEvent is called as each event ends. Data is valid only during the call.
	OnEvent func(Event)

	onStray func(line []byte) // a line that is no field of the format
	stopped bool

	offset  int    // bytes consumed, without partial
	partial []byte // a line whose end has not come
	afterCR bool   // the last write ended in CR, so a first LF belongs to it

	open    bool // the current event has a line
	start   int
	name    string
	data    []byte
	hasData bool
}

// Write never fails.
func (s *Splitter) Write(b []byte) (int, error) {
	n := len(b)
	if s.afterCR && n > 0 {
		if s.afterCR = false; b[0] == '\n' {
			b = b[1:]
			s.offset++
		}
	}
	// lf is remembered so that a stream of bare CRs is not searched once a line.
	for lf := -1; len(b) > 0 && !s.stopped; {
		if lf < 0 {
			if lf = bytes.IndexByte(b, '\n'); lf < 0 {
				lf = len(b)
			}
		}
		end, next := lf, lf+1
		if cr := bytes.IndexByte(b[:lf], '\r'); cr >= 0 {
			end = cr
			if cr+1 < lf || lf == len(b) {
				next = cr + 1
			}
			s.afterCR = cr+1 == len(b)
		} else if lf == len(b) {
			s.partial = append(s.partial, b...)
			break
		}
		line := b[:end]
		if len(s.partial) > 0 {
			line = append(s.partial, line...)
			s.partial = line[:0]
		}
		s.line(line, next-end)
		b, lf = b[next:], lf-next
	}
	return n, nil
}

// Close delivers an event that the end of the stream cut short. It never fails.
func (s *Splitter) Close() error {
	if len(s.partial) > 0 {
		s.line(s.partial, 0)
		s.partial = nil
	}
	s.dispatch(false)
	return nil
}

// line takes a line that ended in so many bytes of line break.
func (s *Splitter) line(line []byte, ending int) {
	at := s.offset
	s.offset += len(line) + ending
	if at == 0 {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	if len(line) == 0 {
		s.dispatch(true)
		return
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	if len(field) == 0 {
		s.OnEvent(Event{Data: value, Comment: true, Start: at, End: s.offset, Complete: ending > 0})
		return
	}
	if !s.open {
		s.open, s.start = true, at
	}
	switch string(field) {
	case "data":
		if s.hasData {
			s.data = append(s.data, '\n')
		}
		s.data, s.hasData = append(s.data, value...), true
	case "event":
		s.name = string(value)
	case "id", "retry":
	default:
		if s.onStray != nil {
			s.onStray(line)
		}
	}
}

func (s *Splitter) dispatch(complete bool) {
	if s.hasData {
		s.OnEvent(Event{Name: s.name, Data: s.data, Start: s.start, End: s.offset, Complete: complete})
	}
	s.open, s.name, s.data, s.hasData = false, "", s.data[:0], false
}
