package generator

import (
	"fmt"
	"math/rand/v2"
)

// stock follows a count through deliveries, sales and rules that depend on it.
func stock(r *rand.Rand, level int) Problem {
	s := story{r: r}
	scale := 9
	if level > plainLevel {
		scale = 3 * level * level
	}
	item := pick(r, goods...)
	n := between(r, 2*scale, 9*scale)
	s.say("A %s starts the week with %d %s. | Our %s opened today with %d %s in stock. | The last stock check at the %s found %d %s.",
		pick(r, "shop", "warehouse", "market stall", "depot", "store"), n, item)
	for range level {
		k := between(r, 2, scale)
		switch step := r.IntN(sorts(level, 2, 4)); {
		case step == 0 || n < k+2:
			s.say("A delivery brings %d more. | Then %d more arrive. | A supplier drops off %d more.", k)
			n += k
		case step == 1:
			s.say("Customers buy %d. | Then %d are sold. | Staff send %d to another branch.", k)
			n -= k
		case step == 2:
			percent := between(r, 3, 19)
			s.say("Then %d%% of the current stock (rounded down) is written off. | A recall takes %d%% of the current stock (rounded down).", percent)
			n -= n * percent / 100
		default:
			other := between(r, 2, scale)
			s.say("If the count is now even, %d are sold; otherwise %d arrive. | If the count is now even, %d go out; if not, %d come in.", k, other)
			if n%2 == 0 {
				n -= k
			} else {
				n += other
			}
		}
	}
	s.say("How many %s are left? | How many %s are in stock at the end? | How many %s are there now?", item)
	return s.number(n)
}

// calculation applies a chain of operations to one number. Remainders keep it
// short while every slip carries through to the end.
func calculation(r *rand.Rand, level int) Problem {
	s := story{r: r}
	scale := 9
	if level > plainLevel {
		scale = level * level * level / 3
	}
	n := between(r, scale+2, 4*scale)
	s.say("Start with the number %d. | Take the number %d. | A calculator display shows %d.", n)
	multiplied := false
	for range level {
		k := between(r, 2, scale)
		modulus := between(r, 3*scale, 10*scale)
		switch step := r.IntN(sorts(level, 3, 7)); {
		case step >= 5:
			s.say("Square it and keep the remainder after dividing by %d. | Square it and reduce modulo %d.", modulus)
			n = n * n % modulus
		case step >= 2 && level > plainLevel:
			s.say("Multiply by %d and keep the remainder after dividing by %d. | Multiply it by %d and reduce modulo %d.", k, modulus)
			n = n * k % modulus
		case step == 2 && !multiplied:
			k = between(r, 2, 3)
			s.say("Multiply by %d. | Multiply the result by %d.", k)
			n, multiplied = n*k, true
		case step == 1 && n > k:
			s.say("Subtract %d. | Take away %d. | Now subtract %d.", k)
			n -= k
		default:
			s.say("Add %d. | Then add %d. | Add %d to that.", k)
			n += k
		}
	}
	s.say("What is the result? | What number do you end up with? | What is the final value?")
	return s.number(n)
}

// orders totals the rows of a table that meet a condition.
func orders(r *rand.Rand, level int) Problem {
	s := story{r: r}
	regions := sample(r, []string{"north", "south", "east", "west"}, sorts(level, 2, 3))
	items := sample(r, goods, 3)
	rows := make([]string, level+2)
	total, least := 0, between(r, 12, 30)
	for i := range rows {
		region, item := pick(r, regions...), pick(r, items...)
		units := between(r, 3, 29)
		if level <= plainLevel {
			// The first rows make sure that there is something to add and something to leave out.
			if i < 3 {
				region = regions[i%2]
			}
			rows[i] = fmt.Sprintf("%s,%s,%d", region, item, units)
			if region == regions[0] {
				total += units
			}
			continue
		}
		units, price := between(r, 3, 4*level+20), between(r, 3, 2*level*level)
		if i == 0 {
			region, units = regions[1], units+least
		}
		rows[i] = fmt.Sprintf("%s,%s,%d,%d", region, item, units, price)
		if region != regions[0] && units >= least {
			total += units * price
		}
	}
	header := "region,product,units"
	if level > plainLevel {
		header += ",price"
	}
	s.say("Here is an export of recent orders: | These rows come from our sales sheet: | The order log reads as follows:")
	s.block(append([]string{header}, sample(r, rows, len(rows))...))
	if level <= plainLevel {
		s.say("How many units went to the %s region in total? | What is the total number of units for the %s region?", regions[0])
		return s.number(total)
	}
	s.say("Leave out the %s region and any order of fewer than %d units. | Ignore the %s region, and ignore orders of fewer than %d units.", regions[0], least)
	s.say("What is the total of units times price over the rest? | What do the remaining orders come to, at units times price?")
	return s.number(total)
}
