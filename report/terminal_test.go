package report

import (
	"slices"
	"testing"
)

func TestWrap(t *testing.T) {
	for text, want := range map[string][]string{
		"short": {"short"},
		"a line breaks at its last space, and on": {"a line breaks at its", "last space, and on"},
		"中文没有空格所以在行尾断开然后继续":                       {"中文没有空格所以在行尾断", "开然后继续"},
	} {
		if got := wrap(text, 24); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := wrap(text, 0); len(got) != 1 {
			t.Errorf("a log's line was wrapped: %q", got)
		}
	}
}
