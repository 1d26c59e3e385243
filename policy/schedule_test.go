package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// scheduleOf reads peaks such as "Mon-Fri 06:00-09:00". The nth has a TTL of n seconds.
func scheduleOf(t *testing.T, zoneName string, peaks ...string) (s policy.Schedule) {
	t.Helper()
	var err error
	if s.Zone, err = policy.ParseZone(zoneName); err != nil {
		t.Fatal(err)
	}
	for i, text := range peaks {
		days, window, _ := strings.Cut(text, " ")
		peak, err := policy.ParsePeak(days, window, time.Duration(i+1)*time.Second)
		if err != nil {
			t.Fatal(err)
		}
		s.Peaks = append(s.Peaks, peak)
	}
	return s
}

// spans lists when a schedule is in a peak, over some days from a date, in UTC.
func spans(s policy.Schedule, date string, days int) (list []string) {
	start, _ := time.Parse(time.DateOnly, date)
	var before time.Duration
	for now := start; now.Before(start.AddDate(0, 0, days)); now = now.Add(time.Minute) {
		ttl, _ := s.At(now)
		if before != 0 && ttl != before {
			list[len(list)-1] += now.Format("-Mon 15:04")
		}
		if ttl != 0 && ttl != before {
			list = append(list, now.Format("Mon 15:04"))
		}
		before = ttl
	}
	return list
}

func TestPeakWindows(t *testing.T) {
	const monday, springForward, fallBack = "2026-01-05", "2026-03-28", "2026-10-24" // the last two are Saturdays
	for _, c := range []struct {
		zone, peak, from string
		days             int
		want             string
	}{
		{"UTC", "Thu-Fri 06:00-09:00", monday, 7, "Thu 06:00-Thu 09:00, Fri 06:00-Fri 09:00"},
		{"UTC", "sat,TUESDAY 6:30-9:00", monday, 7, "Tue 06:30-Tue 09:00, Sat 06:30-Sat 09:00"},
		{"UTC", "Sun-Mon 01:00-02:00", monday, 7, "Mon 01:00-Mon 02:00, Sun 01:00-Sun 02:00"},
		{"UTC", "Tue-Wed 00:00-24:00", monday, 7, "Tue 00:00-Thu 00:00"},
		{"UTC", "Fri 22:00-00:00", monday, 7, "Fri 22:00-Sat 00:00"},
		{"UTC", "Sat 22:00-06:00", monday, 7, "Sat 22:00-Sun 06:00"},
		{"Asia/Kolkata", "Tue 05:00-06:00", monday, 7, "Mon 23:30-Tue 00:30"},
		{"America/New_York", "Mon 22:00-23:00", monday, 7, "Tue 03:00-Tue 04:00"},
		{"Europe/Berlin", "daily 06:00-09:00", springForward, 2, "Sat 05:00-Sat 08:00, Sun 04:00-Sun 07:00"},
		{"Europe/Berlin", "Sat 22:00-06:00", springForward, 2, "Sat 21:00-Sun 04:00"},
		{"Europe/Berlin", "Sun 02:00-02:30", springForward, 2, ""},
		{"Europe/Berlin", "Sun 02:00-02:30", fallBack, 2, "Sun 00:00-Sun 00:30, Sun 01:00-Sun 01:30"},
	} {
		if got := strings.Join(spans(scheduleOf(t, c.zone, c.peak), c.from, c.days), ", "); got != c.want {
			t.Errorf("%s in %s from %s: got %q, want %q", c.peak, c.zone, c.from, got, c.want)
		}
	}
}

func TestFirstPeakWinsUntilItsLastInstant(t *testing.T) {
	s := scheduleOf(t, "UTC", "daily 08:00-09:00", "daily 06:00-12:00")
	nine := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	for offset, want := range map[time.Duration]time.Duration{-1: time.Second, 0: 2 * time.Second, 3 * time.Hour: 0} {
		if ttl, inPeak := s.At(nine.Add(offset)); ttl != want || inPeak != (want != 0) {
			t.Errorf("at 09:00 and %s: got %s, %t; want %s", offset, ttl, inPeak, want)
		}
	}
}

func TestAWindowAndItsReverseShareOutTheDay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		from := random.IntN(24 * 60)
		to := (from + 1 + random.IntN(24*60-1)) % (24 * 60)
		const form = "daily %02d:%02d-%02d:%02d"
		window := fmt.Sprintf(form, from/60, from%60, to/60, to%60)
		s := scheduleOf(t, "Australia/Lord_Howe", window)
		reverse := scheduleOf(t, "Australia/Lord_Howe", fmt.Sprintf(form, to/60, to%60, from/60, from%60))
		for range 200 {
			now := time.Unix(random.Int64N(1<<31), 0)
			_, inOne := s.At(now)
			if _, inOther := reverse.At(now); inOne == inOther {
				t.Fatalf("%s and its reverse both say %t at %s", window, inOne, now.UTC())
			}
		}
	}
}

func TestZonesInAnyLetterCase(t *testing.T) {
	winter := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	for name, want := range map[string]string{
		"utc":                    "+00",
		"europe/berlin":          "+01",
		"AMERICA/NEW_YORK":       "-05",
		"cet":                    "+01",
		"America/Port-au-Prince": "-05",
	} {
		if got := winter.In(scheduleOf(t, name).Zone).Format("-07"); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{"Berlin", "CEST", "+01:00", "Europe"} {
		if _, err := policy.ParseZone(name); err == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestPeakRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"weekdays 06:00-09:00": `"weekdays" names no days`,
		"Mon- 06:00-09:00":     `"Mon-" names no days`,
		"Mon, 06:00-09:00":     `"" names no days`,
		"Mon 6-9":              `"6-9" is not a window`,
		"Mon 06:60-09:00":      "not a window",
		"Mon 06:00am-09:00am":  "not a window",
		"Mon 06:00-06:00":      "a whole day is 00:00-24:00",
		"Mon 24:00-06:00":      "two different times of day",
		"Mon 06:00-24:01":      "two different times of day",
	} {
		days, window, _ := strings.Cut(text, " ")
		if _, err := policy.ParsePeak(days, window, time.Second); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", text, err, want)
		}
	}
}

func FuzzPeakCoversSomeMinute(f *testing.F) {
	f.Add("Fri-Mon,wed", "23:59-0:00")
	f.Add("daily", "00:00-24:00")
	f.Fuzz(func(t *testing.T, days, window string) {
		peak, err := policy.ParsePeak(days, window, time.Second)
		if err == nil && spans(policy.Schedule{Peaks: []policy.Peak{peak}, Zone: time.UTC}, "2026-01-05", 7) == nil {
			t.Fatalf("%q %q never applies", days, window)
		}
	})
}
