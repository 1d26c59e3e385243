// Package policy decides what may be stored and for how long it may be used.
// Its rules are pure functions: it does no I/O, and time is an argument.
package policy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // containers often lack a zone database
)

const minutesPerDay = 24 * 60

var windowPattern = regexp.MustCompile(`^(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)$`)

// Peak is a weekly window of wall-clock time with a TTL of its own.
type Peak struct {
	days     [7]bool // on which it starts
	from, to int     // minutes since midnight; to is excluded
	ttl      time.Duration
}

// ParsePeak reads days such as "Mon-Fri", "Sat,Sun" or "daily", and a window such as "22:00-06:00".
func ParsePeak(days, window string, ttl time.Duration) (Peak, error) {
	p := Peak{ttl: ttl}
	for span := range strings.SplitSeq(days, ",") {
		if err := p.addDays(strings.TrimSpace(span)); err != nil {
			return p, err
		}
	}
	found := windowPattern.FindStringSubmatch(window)
	if found == nil {
		return p, fmt.Errorf("%q is not a window: write HH:MM-HH:MM, as in 06:00-09:00", window)
	}
	p.from = minutes(found[1], found[2])
	p.to = minutes(found[3], found[4])
	if p.from >= minutesPerDay || p.to > minutesPerDay || p.from == p.to {
		return p, fmt.Errorf("window %q needs two different times of day; a whole day is 00:00-24:00", window)
	}
	return p, nil
}

func minutes(hour, minute string) int {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return h*60 + m
}

func (p *Peak) addDays(span string) error {
	if strings.EqualFold(span, "daily") {
		span = "Mon-Sun"
	}
	firstName, lastName, isRange := strings.Cut(span, "-")
	if !isRange {
		lastName = firstName
	}
	first := weekday(firstName)
	last := weekday(lastName)
	if first < 0 || last < 0 {
		return fmt.Errorf("%q names no days: write Mon-Fri, Sat,Sun or daily", span)
	}
	for day := first; day != last; day = (day + 1) % 7 {
		p.days[day] = true
	}
	p.days[last] = true
	return nil
}

func weekday(name string) time.Weekday {
	name = strings.TrimSpace(name)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day
		}
	}
	return -1
}

// covers reads the wall clock, so a window follows daylight saving. One that
// crosses midnight belongs to the day on which it starts.
func (p *Peak) covers(local time.Time) bool {
	hour, minute, _ := local.Clock()
	now := hour*60 + minute
	today := local.Weekday()
	if p.from < p.to {
		return p.days[today] && p.from <= now && now < p.to
	}
	return p.days[today] && now >= p.from || p.days[(today+6)%7] && now < p.to
}

// Schedule is a list of peaks in one time zone; the first that covers a moment wins.
type Schedule struct {
	Peaks []Peak
	Zone  *time.Location
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

// ParseZone reads an IANA name, also one typed as "utc" or "america/new_york". The empty name is the machine's zone.
func ParseZone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	titled := zoneWord.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, spelling := range []string{name, titled, strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%q is unknown: write an IANA name in its own letter case, such as Europe/Berlin or UTC",
		name)
}

// At returns the TTL of the peak that covers a moment.
func (s *Schedule) At(now time.Time) (ttl time.Duration, inPeak bool) {
	for i := range s.Peaks {
		if s.Peaks[i].covers(now.In(s.Zone)) {
			return s.Peaks[i].ttl, true
		}
	}
	return 0, false
}
