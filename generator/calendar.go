package generator

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// reschedule moves a date about the calendar. The plain levels stay inside one month.
func reschedule(r *rand.Rand, level int) Problem {
	s := story{r: r}
	day := time.Date(between(r, 2027, 2035), time.Month(between(r, 1, 12)), between(r, 2, sorts(level, 12, 28)), 0, 0, 0, 0, time.UTC)
	layout := pick(r, "2 January 2006", "January 2, 2006")
	if level > plainLevel {
		layout = "Monday, " + layout
	}
	s.say("A %s was first planned for %s. | Our %s was originally booked for %s. | The calendar had the %s down for %s.",
		pick(r, "meeting", "launch", "site visit", "hearing", "workshop"), day.Format(layout))
	for range level {
		k := between(r, 2, sorts(level, 7, level*level))
		switch step := r.IntN(sorts(level, 2, 6)); {
		case step == 1 && (level > plainLevel || day.Day() > k) || level <= plainLevel && day.Day()+k > 28:
			s.say("It is moved %d days earlier. | Then it is rescheduled to %d days earlier.", k)
			day = day.AddDate(0, 0, -k)
		case step == 2:
			weeks := between(r, 2, 2*level)
			s.say("It is postponed by %d weeks. | Then it slips by %d weeks.", weeks)
			day = day.AddDate(0, 0, 7*weeks)
		case step == 3:
			weekday := (day.Weekday() + time.Weekday(between(r, 1, 6))) % 7
			s.say("It is moved to the first %s after that date. | Then it goes to the first %s after that.", weekday)
			for day.Weekday() != weekday {
				day = day.AddDate(0, 0, 1)
			}
		case step == 4 && day.Weekday()%6 != 0: // working days from a weekend are ambiguous
			k = between(r, 3, 3*level)
			s.say("It is postponed by %d working days (Monday to Friday, no holidays).", k)
			for k > 0 {
				if day = day.AddDate(0, 0, 1); day.Weekday()%6 != 0 {
					k--
				}
			}
		default:
			s.say("It is postponed by %d days. | Then it slips by %d days. | It is moved %d days later.", k)
			day = day.AddDate(0, 0, k)
		}
	}
	s.say("On what date does it now take place? | What is the new date, with the month as a word?")
	return Problem{Text: s.text.String(), Answer: day.Format(time.DateOnly), Kind: Date}
}

// journey adds up a trip's legs, waits and time zones.
func journey(r *rand.Rand, level int) Problem {
	const day = 24 * 60
	s := story{r: r}
	grain := sorts(level, 5, 1)
	now := between(r, 6*60/grain, 10*60/grain) * grain
	clock := func() string { return fmt.Sprintf("%02d:%02d", now/60, now%60) }
	s.say("%s sets off at %s. | %s leaves home at %s. | %s begins a trip at %s.", pick(r, people...), clock())
	for step := range level {
		minutes := between(r, 2, 55/grain) * grain
		transport := pick(r, "bus", "train", "ferry", "taxi", "tram")
		switch sort := r.IntN(sorts(level, 2, 6)); {
		case sort == 0 || step == 0:
			s.say("A %s ride takes %d minutes. | The leg by %s lasts %d minutes.", transport, minutes)
		case sort == 1:
			s.say("A walk takes another %d minutes. | Then comes a stop of %d minutes.", minutes)
		case sort == 2:
			shift := pick(r, 2, 3, 4, 5)
			way := r.IntN(2)
			s.say("At a border, local time becomes %d hours %s.", shift, []string{"later", "earlier"}[way])
			minutes = day + shift*60*(1-2*way)
		case sort == 3 && now%60 != 0:
			every := pick(r, 12, 15, 20, 30)
			if now%every == 0 { // whether a departure that very minute is caught would be ambiguous
				every = 60
			}
			s.say("Then comes a wait for the next shuttle, which leaves every %d minutes counting from the hour.", every)
			minutes = every - now%every
		default:
			hours := between(r, 2, 9)
			s.say("A %s ride takes %d hours and %d minutes. | The leg by %s lasts %d hours %d minutes.", transport, hours, minutes)
			minutes += 60 * hours
		}
		now = (now + minutes) % day
	}
	s.say("What is the local time after all that, as HH:MM on a 24-hour clock? | At what local time does this end, in 24-hour HH:MM?")
	return Problem{Text: s.text.String(), Answer: clock(), Kind: Clock}
}
