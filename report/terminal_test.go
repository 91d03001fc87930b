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
		"句号不能出现在一行的开头。下一句":                        {"句号不能出现在一行的开", "头。下一句"},
		"一条回复按 1,210 计费而不是按实数":                    {"一条回复按 1,210 计费而", "不是按实数"},
		"数字不会在行尾被拆开 1,210":                        {"数字不会在行尾被拆开", "1,210"},
	} {
		if got := wrap(text, 24); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := wrap(text, 0); len(got) != 1 {
			t.Errorf("a log's line was wrapped: %q", got)
		}
	}
}
