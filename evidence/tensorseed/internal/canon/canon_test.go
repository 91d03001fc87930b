package canon

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/llmverify/llm-verify/internal/testenv"
)

func TestFloatsMatchSerde(t *testing.T) {
	data, err := os.ReadFile(testenv.Data(t, "vectors/tensorseed/derived/float-format.json"))
	var cases []struct{ Bits, Text string }
	if err != nil || json.Unmarshal(data, &cases) != nil || len(cases) == 0 {
		t.Fatal("no cases", err)
	}
	for _, c := range cases {
		bits, _ := strconv.ParseUint(c.Bits, 16, 64)
		if got := AppendFloat(nil, math.Float64frombits(bits)); string(got) != c.Text {
			t.Errorf("%s: got %s, want %s", c.Bits, got, c.Text)
		}
	}
}

func TestRewrite(t *testing.T) {
	for in, want := range map[string]string{
		`{ "b": [1, 2.50, -0], "a": {"z": null, "y": true} }`: `{"a":{"y":true,"z":null},"b":[1,2.5,-0.0]}`,
		`"\u003c\/\u2028\u0001\n"`:                            "\"</\u2028\\u0001\\n\"",
		`18446744073709551615`:                                `18446744073709551615`,
		`{"a":1,"\u0061":2}`:                                  "",
		"\"\xff\"":                                            "",
		`1e999`:                                               "",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "",
	} {
		if got, err := Rewrite([]byte(in)); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%.40s: got %s, %v; want %s", in, got, err, want)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add([]byte(`{"b":[1,-2.5e-7,"\u00e9\n"],"a":{"c":null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		once, err := Rewrite(data)
		if err != nil {
			return
		}
		var before, after any
		twice, err := Rewrite(once)
		if err != nil || !bytes.Equal(once, twice) || json.Unmarshal(data, &before) != nil || json.Unmarshal(once, &after) != nil || !reflect.DeepEqual(before, after) {
			t.Fatalf("%q became %q, then %q (%v)", data, once, twice, err)
		}
	})
}
