package solve

import (
	"slices"
	"strings"
)

var theRegion = pattern(`the (\w+) region`)

func orders(text string) result {
	lines, question := rows(text)
	region, limit := theRegion().FindStringSubmatch(question)[1], ints(question)
	total := 0
	for _, line := range lines {
		n, here := ints(line), strings.HasPrefix(line, region+",")
		switch {
		case len(limit) == 0 && here:
			total += n[0]
		case len(limit) > 0 && !here && n[0] >= limit[0]:
			total += n[0] * n[1]
		}
	}
	return number(total, len(lines)-2)
}

var move = pattern(`(\w+) to (\d+)`)

func workflow(text string) result {
	lines, after := rows(text)
	opening, steps, _ := parts(after)
	_, list, _ := strings.Cut(steps[0], ": ")
	decisions := strings.Split(list, ", ")
	at := ints(opening)[0]
	for _, decision := range decisions {
		rule := lines[slices.IndexFunc(lines, func(line string) bool { return ints(line)[0] == at })]
		for _, m := range move().FindAllStringSubmatch(rule, -1) {
			if m[1] == decision {
				at = ints(m[2])[0]
			}
		}
	}
	return number(at, len(decisions))
}

// memo wraps a recursive definition. A name that depends on itself panics.
func memo[T any](define func(name string, of func(string) T) T) func(string) T {
	known := map[string]*T{}
	var of func(string) T
	of = func(name string) T {
		if _, begun := known[name]; !begun {
			known[name] = nil
			value := define(name, of)
			known[name] = &value
		}
		return *known[name]
	}
	return of
}

// byName indexes lines by what comes before the separator.
func byName(lines []string, separator string) map[string]string {
	index := map[string]string{}
	for _, line := range lines {
		name, rest, _ := strings.Cut(line, separator)
		index[name] = rest
	}
	return index
}

func schedule(text string) result {
	lines, _ := rows(text)
	tasks := byName(lines, ": ")
	finish := memo(func(name string, finish func(string) int) int {
		start := 0
		if _, needs, ok := strings.Cut(tasks[name], "after "); ok {
			for need := range strings.SplitSeq(needs, " and ") {
				start = max(start, finish(need))
			}
		}
		return start + ints(tasks[name])[0]
	})
	end := 0
	for name := range tasks {
		end = max(end, finish(name))
	}
	return number(end, len(lines)-1)
}

var fromTo = pattern(`from (\w) to (\w)`)

// route is Dijkstra's algorithm.
func route(text string) result {
	lines, question := rows(text)
	ends := fromTo().FindStringSubmatch(question)
	settled := map[byte]int{ends[1][0]: 0}
	for {
		next, best := byte(0), 0
		for _, line := range lines {
			for _, way := range [][2]byte{{line[0], line[2]}, {line[2], line[0]}} {
				from, reached := settled[way[0]]
				if _, done := settled[way[1]]; reached && !done {
					if d := from + ints(line)[0]; next == 0 || d < best {
						next, best = way[1], d
					}
				}
			}
		}
		if next == 0 {
			return number(settled[ends[2][0]], len(settled)-2)
		}
		settled[next] = best
	}
}

func liars(text string) result {
	lines, _ := rows(text)
	claims := byName(lines, " (")
	truthful := memo(func(name string, truthful func(string) bool) bool {
		lying, claim := 0, claims[name]
		for word := range strings.FieldsSeq(claim) {
			if claims[word] != "" && !truthful(word) {
				lying++
			}
		}
		switch {
		case has(claim, "same sort"):
			return lying != 1
		case has(claim, "exactly one"):
			return lying == 1
		case has(claim, "lies"):
			return lying > 0
		default:
			return lying == 0
		}
	})
	total := 0
	for name, claim := range claims {
		if truthful(name) {
			total += ints(claim)[0]
		}
	}
	return number(total, len(lines)-1)
}
