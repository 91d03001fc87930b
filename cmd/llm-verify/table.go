package main

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

// table aligns columns by their width on a terminal, where a Chinese character
// takes two cells. [text/tabwriter] would count it as one.
func table(rows [][]string) string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			b.WriteString(runewidth.FillRight(cell, widths[i]+2))
		}
		b.WriteString(row[len(row)-1] + "\n")
	}
	return b.String()
}
