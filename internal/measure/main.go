// Command measure reproduces the figures in docs/. It is for maintainers:
//
//	eval "$(scripts/real-models.sh start)"
//	go run ./internal/measure --help
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"
)

type cli struct {
	Audit    auditCmd    `cmd:"" help:"Audit real servers, honest and behind a cheating proxy."`
	Identity identityCmd `cmd:"" help:"Tell real models apart with a reference."`
	Answers  answersCmd  `cmd:"" help:"Tell models apart by their recorded answers."`
	Market   marketCmd   `cmd:"" help:"Gate and sample real models with the marketplace service."`
	Timing   timingCmd   `cmd:"" help:"Time every command, and the library, on a small input and a large one."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	command := kong.Parse(&cli{}, kong.Name("measure"), kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}

// overSeeds runs work for n seeds from first, so many at a time, and returns the results in order.
func overSeeds[T any](first uint64, n, atOnce int, work func(seed uint64) (T, error)) ([]T, error) {
	results := make([]T, n)
	var g errgroup.Group
	g.SetLimit(atOnce)
	for i := range n {
		g.Go(func() (err error) {
			results[i], err = work(first + uint64(i))
			return err
		})
	}
	return results, g.Wait()
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, x := range all {
		if is(x) {
			n++
		}
	}
	return n
}

func median[T any, V cmp.Ordered](all []T, value func(T) V) V {
	values := make([]V, len(all))
	for i, x := range all {
		values[i] = value(x)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// row prints one row of a Markdown table.
func row(cells ...any) {
	for _, cell := range cells {
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}

func header(names ...any) {
	fmt.Println()
	row(names...)
	row(slices.Repeat([]any{"---"}, len(names))...)
}

// rows selects the rows of a table.
type rows struct {
	Only []string `placeholder:"TEXT" help:"Only the rows whose name holds one of these."`
}

func (r rows) wants(name string) bool {
	return len(r.Only) == 0 || slices.ContainsFunc(r.Only, func(text string) bool { return strings.Contains(name, text) })
}
