package bpe_test

import (
	"fmt"

	"github.com/llmverify/llm-verify/meter/bpe"
)

func Example() {
	tok := bpe.O200k()
	fmt.Println(tok.Count("Hello, world!"))
	for _, id := range tok.Encode("Hello, world!") {
		fmt.Printf("%d %q\n", id, tok.Token(id))
	}
	// Output:
	// 4
	// 13225 "Hello"
	// 11 ","
	// 2375 " world"
	// 0 "!"
}

func ExampleCounter() {
	counter := bpe.O200k().NewCounter()
	for _, delta := range []string{"Hel", "lo, wor", "ld!"} {
		fmt.Fprint(counter, delta)
	}
	fmt.Println(counter.Count())
	// Output: 4
}
