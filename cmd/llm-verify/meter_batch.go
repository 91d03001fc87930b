package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/llmverify/llm-verify/meter"
	"github.com/llmverify/llm-verify/wire"
)

// batchBytes is how much input is read before its records are answered.
const batchBytes = 1 << 20

// A batch answers the records that have arrived on every core, and writes their lines in order.
type batch struct {
	dialect wire.Dialect
	answer  answerer
	out     io.Writer
	waiting []pending

	bad   int // records that could not be read
	first error
}

type pending struct {
	place             string
	data              []byte
	line              bytes.Buffer
	unread, unwritten error
}

func (b *batch) work(p *pending) {
	record, err := meter.ReadRecord(p.data)
	if err != nil {
		p.unread = fmt.Errorf("%s: %w", p.place, err)
	}
	record.Dialect = cmp.Or(b.dialect, record.Dialect)
	p.unwritten = writeLine(&p.line, b.answer(&record, p.unread))
}

func (b *batch) Flush() error {
	var group sync.WaitGroup
	var next atomic.Int64
	records := b.waiting
	b.waiting = make([]pending, 0, len(records))
	for range min(len(records), runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			for i := next.Add(1); i <= int64(len(records)); i = next.Add(1) {
				b.work(&records[i-1])
			}
		})
	}
	group.Wait()
	for i := range records {
		p := &records[i]
		if p.unread != nil {
			b.bad, b.first = b.bad+1, cmp.Or(b.first, p.unread)
		}
		if _, err := p.line.WriteTo(b.out); err != nil || p.unwritten != nil {
			return cmp.Or(err, p.unwritten)
		}
	}
	return nil
}
