package markettest

import (
	"os"
	"strconv"
	"testing"
	"time"
)

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get is called as Get(f())(t). It returns f's value, or fails the test.
func Get[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Size returns a number from the environment, with which docs/marketplace.md's figures are measured, or else CI's small one.
func Size(t testing.TB, name string, small int) int {
	if text := os.Getenv("LLM_VERIFY_TEST_" + name); text != "" {
		return Get(strconv.Atoi(text))(t)
	}
	return small
}

// Seed returns a service's seed. LLM_VERIFY_TEST_SEED tries another.
func Seed(t testing.TB) *uint64 { return new(uint64(Size(t, "SEED", 1))) }

// Await polls until lacking returns "". Its patience is for a busy machine: it tests no speed.
func Await(t testing.TB, lacking func() string) {
	t.Helper()
	const patience = 5 * time.Minute
	for began, pause := time.Now(), 10*time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		what := lacking()
		if what == "" {
			return
		}
		if time.Since(began) > patience {
			t.Fatalf("after %s: %s", patience, what)
		}
		time.Sleep(pause)
	}
}
