package solve

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func stock(text string) result {
	opening, steps, _ := parts(text)
	count := ints(opening)[0]
	for _, s := range steps {
		switch n := ints(s); {
		case has(s, "even") && count%2 == 0:
			count -= n[0]
		case has(s, "even"):
			count += n[1]
		case has(s, "%"):
			count = (count*(100-n[0]) + 99) / 100
		case has(s, "more"):
			count += n[0]
		default:
			count -= n[0]
		}
	}
	return number(count, len(steps))
}

func calculation(text string) result {
	opening, steps, _ := parts(text)
	value := ints(opening)[0]
	for _, s := range steps {
		n := ints(s)
		switch {
		case has(s, "Square"):
			value *= value
		case has(s, "Multiply"):
			value *= n[0]
		case has(s, "ubtract", "away"):
			value -= n[0]
		default:
			value += n[0]
		}
		if has(s, "remainder", "modulo") {
			value %= n[len(n)-1]
		}
	}
	return number(value, len(steps))
}

var (
	holding = pattern(`(\w+) has the (\w+)`)
	theItem = pattern(`the (\w+)(?: at the end| now)?\??$`)
)

func swaps(text string) result {
	opening, steps, question := parts(text)
	owner, known := map[string]string{}, map[string]bool{}
	for _, m := range holding().FindAllStringSubmatch(opening, -1) {
		owner[m[2]], known[m[1]] = m[1], true
	}
	for _, s := range steps {
		who := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(s, ",", "")), func(w string) bool { return !known[w] })
		if len(who) == 1 {
			who = append(who, owner[theItem().FindStringSubmatch(s)[1]])
		}
		if len(who) == 2 {
			who = append(who, who[1], who[0])
		}
		// Names now come in pairs of giver and receiver.
		for item, name := range owner {
			for i := 0; i < len(who); i += 2 {
				if who[i] == name {
					owner[item] = who[i+1]
				}
			}
		}
	}
	answer := owner[theItem().FindStringSubmatch(question)[1]]
	delete(known, answer)
	if len(known) == 0 {
		return result{}
	}
	return result{answer, slices.Sorted(maps.Keys(known)), len(steps)}
}

func walk(text string) result {
	opening, steps, question := parts(text)
	start := ints(opening)
	at, heading := complex(float64(start[0]), float64(start[1])), 0i
	steps = steps[1:] // the first says which way the axes run
	for _, s := range steps {
		for word, way := range map[string]complex128{"north": 1i, "east": 1, "south": -1i, "west": -1, "left": heading * 1i, "right": heading * -1i, "around": -heading} {
			if has(s, word) {
				heading = way
			}
		}
		at += heading * complex(float64(ints(s)[0]), 0)
	}
	if has(question, " x ") {
		return number(int(real(at)), len(steps))
	}
	return number(int(imag(at)), len(steps))
}

func rewrite(text string) result {
	opening, steps, _ := parts(text)
	row := ""
	for _, digit := range ints(opening) {
		row += fmt.Sprint(digit)
	}
	steps = slices.DeleteFunc(steps, func(s string) bool { return has(s, "count from") })
	for _, s := range steps {
		n, size := ints(s), len(row)
		switch {
		case has(s, "Reverse") && len(n) == 0:
			row = backwards(row)
		case has(s, "Reverse"):
			row = row[:n[0]-1] + backwards(row[n[0]-1:n[1]]) + row[n[1]:]
		case has(s, "Swap", "Exchange"):
			n = append(n, 1, size)
			row = row[:n[0]-1] + row[n[1]-1:n[1]] + row[n[0]:n[1]-1] + row[n[0]-1:n[0]] + row[n[1]:]
		case has(s, "Overwrite", "Change"):
			row = row[:n[0]-1] + fmt.Sprint(n[1]) + row[n[0]:]
		case has(s, "front"):
			row = row[size-1:] + row[:size-1]
		default:
			n = append(n, 1)
			row = row[n[0]:] + row[:n[0]]
		}
	}
	spaced := func(s string) string { return strings.Join(strings.Split(s, ""), " ") }
	r := result{answer: spaced(row), steps: len(steps)}
	for i := range row {
		r.decoys = append(r.decoys, spaced(row[:i]+fmt.Sprint((row[i]-'0')%9+1)+row[i+1:]))
	}
	return r
}

func backwards(s string) string {
	b := []byte(s)
	slices.Reverse(b)
	return string(b)
}
