package seal_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	ct "github.com/llmverify/llm-verify/evidence/internal/checktest"
	"github.com/llmverify/llm-verify/evidence/seal"
	"github.com/llmverify/llm-verify/internal/testenv"
)

func javascript[T any](t *testing.T, task string, cases any) []T {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "testdata/oracle.js", task)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(ct.Must(json.Marshal(cases))), &stderr
	out, err := cmd.Output()
	if strings.Contains(stderr.String(), "Cannot find module") {
		testenv.Missing(t, "needs the npm package @openzeppelin/merkle-tree on NODE_PATH")
	}
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return ct.Decode[[]T](t, out)
}

func TestCanonical(t *testing.T) {
	for in, want := range map[string]string{
		`{"A":4,"":0,"10":1,"9":2}`:                         `{"9":2,"10":1,"":0,"A":4}`,
		`{"4294967295":1,"4294967294":2,"01":3}`:            `{"4294967294":2,"01":3,"4294967295":1}`,
		`["\uD83D", "\ud83d\ude00", "\/<\u2028\u7f"]`:       "",
		`["\uD83D", "\ud83d\ude00", "\/<\u001f\n"]`:         `["\ud83d","😀","/<\u001f\n"]`,
		`[-0, 1e21, 1e-6, 9007199254740993, 1e999]`:         `[0,1e+21,0.000001,9007199254740992,null]`,
		`{"a":1,"\u0061":null}`:                             `{"a":null}`,
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "",
	} {
		if got, err := seal.Canonical([]byte(in)); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%.60s gives %s, %v; want %s", in, got, err, want)
		}
	}
}

func randomJSON(r *rand.Rand, depth int) string {
	pieces := []string{"0", "1", "9", "-", "a", "B", "é", "😀", "\uffff", "\u2028", "\x7f", "<", `\ud83d`, `\uDE00`, `\u0000`, `\n`, `\"`, `\\`, `\/`, "4294967294"}
	text := func() (s string) {
		for range r.IntN(4) {
			s += pieces[r.IntN(len(pieces))]
		}
		return `"` + s + `"`
	}
	var items []string
	switch kind := r.IntN(4 + 3*min(depth, 1)); kind {
	case 0:
		return text()
	case 1:
		return strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(60)-30), 'e', r.IntN(20), 64)
	case 2:
		return strconv.FormatInt(r.Int64()>>r.IntN(64), 10)
	case 3:
		return []string{"null", "true", "false", "-0.0"}[r.IntN(4)]
	case 4:
		for range r.IntN(4) {
			items = append(items, randomJSON(r, depth-1))
		}
		return "[ " + strings.Join(items, " , ") + "]"
	}
	for range r.IntN(8) {
		items = append(items, text()+" : "+randomJSON(r, depth-1))
	}
	return "{" + strings.Join(items, ",\n") + "}"
}

func TestCanonicalAgreesWithJavaScript(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	cases := make([]string, 5000)
	for i := range cases {
		cases[i] = randomJSON(r, 3)
	}
	for i, want := range javascript[string](t, "canonical", cases) {
		if got, err := seal.Canonical([]byte(cases[i])); string(got) != want {
			t.Fatalf("%s\ngives %s, %v\nwant  %s", cases[i], got, err, want)
		}
	}
}

func TestMerkleAgreesWithOpenZeppelin(t *testing.T) {
	type tree struct {
		Leaves   []seal.Hash   `json:"leaves"`
		Root     seal.Hash     `json:"root"`
		Paths    [][]seal.Hash `json:"paths"`
		Verified bool          `json:"verified"`
	}
	ours := make([]tree, 40)
	for n := range ours {
		tree := &ours[n]
		for i := range n + 1 {
			tree.Leaves = append(tree.Leaves, sha256.Sum256(fmt.Append(nil, n, i)))
		}
		tree.Paths = make([][]seal.Hash, n+1)
		for i := range tree.Paths {
			tree.Root, tree.Paths[i] = seal.Prove(tree.Leaves, i)
		}
	}
	for n, theirs := range javascript[tree](t, "merkle", ours) {
		if !theirs.Verified {
			t.Errorf("OpenZeppelin refuses one of our proofs over %d leaves", n+1)
		}
		for i, leaf := range ours[n].Leaves {
			if seal.Climb(leaf, theirs.Paths[i]) != theirs.Root {
				t.Errorf("we refuse OpenZeppelin's proof of leaf %d of %d", i, n+1)
			}
		}
	}
}

func FuzzCanonical(f *testing.F) {
	f.Add([]byte(randomJSON(rand.New(rand.NewPCG(3, 5)), 3)))
	f.Add([]byte(`{"2":["\ud83d",1e-7],"10":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		once, err := seal.Canonical(data)
		if err != nil {
			return
		}
		if twice, err := seal.Canonical(once); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("%s becomes %s, %v", once, twice, err)
		}
	})
}
