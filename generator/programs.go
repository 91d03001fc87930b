package generator

import (
	"fmt"
	"math/rand/v2"
)

// code traces a Python program: straight lines, and above plainLevel a loop
// that branches on its own state.
func code(r *rand.Rand, level int) Problem {
	s := story{r: r}
	v := pick(r, [2]string{"a", "b"}, [2]string{"x", "y"}, [2]string{"total", "step"}, [2]string{"left", "right"}, [2]string{"acc", "n"})
	a, b := between(r, 11, 49), between(r, 2, 9)
	lines := []string{"```python", fmt.Sprintf("%s = %d", v[0], a), fmt.Sprintf("%s = %d", v[1], b)}
	add := func(format string, args ...any) {
		lines = append(lines, fmt.Sprintf(format, append([]any{v[0], v[1]}, args...)...))
	}
	if level <= plainLevel {
		for step := range level {
			k := between(r, 2, 9)
			switch {
			case (level-step)%2 == 0:
				add("%[2]s = %[2]s + %[3]d", k)
				b += k
			case a > b && r.IntN(2) == 0:
				add("%[1]s = %[1]s - %[2]s")
				a -= b
			default:
				add("%[1]s = %[1]s + %[2]s")
				a += b
			}
		}
	} else {
		m, n := between(r, level*level, 5*level*level), between(r, level*level, 5*level*level)
		p, q, d := between(r, 3, 3*level), between(r, 3, 2*level), between(r, 2, 3)
		lines = append(lines, fmt.Sprintf("for i in range(%d):", level))
		add("    if (%[1]s + i) %% %[3]d == 0:", d)
		add("        %[2]s = (%[2]s * %[3]d + %[1]s) %% %[4]d", q, n)
		lines = append(lines, "    else:")
		add("        %[2]s = %[2]s + i")
		add("    %[1]s = (%[1]s * %[3]d + %[2]s) %% %[4]d", p, m)
		for i := range level {
			if (a+i)%d == 0 {
				b = (b*q + a) % n
			} else {
				b += i
			}
			a = (a*p + b) % m
		}
	}
	s.say("I am reviewing this snippet: | Consider this Python code: | A script contains these lines:")
	s.block(append(lines, "print("+v[0]+")", "```"))
	s.say("What does it print? | What is the output? | Which number is printed?")
	return s.number(a)
}

// spreadsheet evaluates cells that refer to each other.
func spreadsheet(r *rand.Rand, level int) Problem {
	s := story{r: r}
	var cells, lines []string
	for _, i := range r.Perm(60)[:level+2] {
		cells = append(cells, fmt.Sprintf("%c%d", 'A'+i%6, 1+i/6))
	}
	scale := sorts(level, 9, level*level)
	value := []int{between(r, 2, scale), between(r, scale+2, 5*scale)}
	for i, v := range value {
		lines = append(lines, fmt.Sprintf("%s: %d", cells[i], v))
	}
	for i := 2; i < len(cells); i++ {
		// Each cell uses the one before, so that none can be skipped.
		other := r.IntN(i - 1)
		x, y, a, b := cells[i-1], cells[other], value[i-1], value[other]
		k, modulus := between(r, 2, scale), between(r, 3*scale, 10*scale)
		formula, v := x+"+"+y, a+b
		switch step := r.IntN(sorts(level, 3, 7)); {
		case step == 1 && a > b:
			formula, v = x+"-"+y, a-b
		case step == 2:
			formula, v = fmt.Sprintf("%s+%d", x, k), a+k
		case step == 3:
			formula, v = fmt.Sprintf("ABS(%s-%s)+%d", x, y, k), max(a-b, b-a)+k
		case step == 4:
			formula, v = fmt.Sprintf("MOD(%s*%s+%d,%d)", x, y, k, modulus), (a*b+k)%modulus
		case step > 4:
			formula, v = fmt.Sprintf("MOD(%s*%d+%s,%d)", x, k, y, modulus), (a*k+b)%modulus
		}
		lines, value = append(lines, cells[i]+": ="+formula), append(value, v)
	}
	s.say("My spreadsheet has these cells: | A worksheet is set up like this: | These are the cells of a small workbook:")
	s.block(scrambled(r, level, lines))
	s.say("What value does %s show? | What does %s come to? | What is the value of %s?", cells[len(cells)-1])
	return s.number(value[len(value)-1])
}
