package solve

import (
	"strings"
	"time"
)

var writtenDate = pattern(`\d+ \w+ \d{4}|\w+ \d+, \d{4}`)

func dates(text string) result {
	const day = 24 * time.Hour
	opening, steps, _ := parts(text)
	written := writtenDate().FindString(opening)
	layout := "2 January 2006"
	if strings.Contains(written, ",") {
		layout = "January 2, 2006"
	}
	date, err := time.Parse(layout, written)
	if err != nil {
		return result{}
	}
	for _, s := range steps {
		var days int
		switch n := ints(s); {
		case len(n) == 0:
			for days = 1; days < 7 && !has(s, date.Add(time.Duration(days)*day).Weekday().String()); {
				days++
			}
		case has(s, "working"):
			days = n[0] + 2*((int(date.Weekday())-1+n[0])/5)
		case has(s, "weeks"):
			days = 7 * n[0]
		case has(s, "earlier"):
			days = -n[0]
		default:
			days = n[0]
		}
		date = date.Add(time.Duration(days) * day)
	}
	return moment(date, "2 January 2006", day, len(steps))
}

func journey(text string) result {
	opening, steps, _ := parts(text)
	start := ints(opening)
	now := time.Date(2000, time.January, 1, start[0], start[1], 0, 0, time.UTC)
	for _, s := range steps {
		n := ints(s)
		first := time.Duration(n[0])
		switch {
		case has(s, "every"):
			now = now.Truncate(first * time.Minute).Add(first * time.Minute)
		case has(s, "earlier"):
			now = now.Add(-first * time.Hour)
		case has(s, "hours"):
			now = now.Add(first*time.Hour + time.Duration(append(n, 0)[1])*time.Minute)
		default:
			now = now.Add(first * time.Minute)
		}
	}
	return moment(now, "15:04", 5*time.Minute, len(steps))
}

func moment(t time.Time, layout string, slip time.Duration, steps int) result {
	r := result{answer: t.Format(layout), steps: steps}
	for _, slips := range []time.Duration{-7, -2, -1, 1, 2, 3, 7} {
		r.decoys = append(r.decoys, t.Add(slips*slip).Format(layout))
	}
	return r
}
