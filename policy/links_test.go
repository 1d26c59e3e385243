package policy

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

var linksRead = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

func lifeWithLinks(r *Rules, header http.Header, body string) (time.Duration, Reason) {
	terms, reason := r.LimitToLinks(Terms{Lifetime: Unlimited}, header, []byte(body), linksRead)
	return r.Retention(terms), reason
}

func TestAPresignedLinkHalvesTheLifeInAnyWrapping(t *testing.T) {
	r := &Rules{TTL: time.Hour, StaleIfError: time.Hour, StaleWhileRevalidate: time.Hour}
	end := linksRead.Add(20 * time.Minute).Unix()
	for _, query := range []string{
		"X-Amz-Date=20260102T025000Z&X-Amz-Expires=1800&X-Amz-Signature=00",
		"X-Goog-Signature=00&X-Goog-Date=20260102T030000Z&X-Goog-Expires=1200",
		"X-Amz-Expires=1200&X-Amz-Signature=00",
		"X-AMZ-EXPIRES=1200&X-AMZ-SIGNATURE=00",
		fmt.Sprintf("Expires=%d&Signature=a%%3D&Key-Pair-Id=K", end),
		fmt.Sprintf("signature=00&expires=%d", end),
		fmt.Sprintf("expires=%d000&sig=00", end),
		"sv=1&se=2026-01-02T03%3A20%3A00Z&rscd=a(1)&sig=a%3D",
		"sig=a&se=2026-01-02T03:20Z",
		"Sig=a&Se=2026-01-02T03:20Z",
	} {
		link := "https://files.test/a.png?" + query
		inJSON, _ := json.Marshal([]string{"design", link})
		for _, body := range []string{
			link,
			string(inJSON),
			strings.NewReplacer("=", `\u003d`, "/", `\/`).Replace(string(inJSON)),
			`<img src='` + html.EscapeString(link) + `'>`,
			"see [this](" + link + "), or not",
			`"/image?url=` + url.QueryEscape(link) + `&w=64"`,
			strings.NewReplacer("%3D", "%3d", "%3F", "%3f", "%3A", "%3a", "%253A", "%253a").
				Replace("/image?url=" + url.QueryEscape(link)),
			fmt.Sprintf(`"/a?Expires=%d&Signature=0" "%s"`, end+600, link),
		} {
			if life, reason := lifeWithLinks(r, nil, body); life != 10*time.Minute || reason != "" {
				t.Errorf("%s: kept for %s, %q", body, life, reason)
			}
		}
		if life, _ := lifeWithLinks(r, http.Header{"Location": {link}}, ""); life != 10*time.Minute {
			t.Errorf("Location: %s: kept for %s", link, life)
		}
	}
}

func TestWhatIsNoReasonToShortenALife(t *testing.T) {
	r := &Rules{TTL: time.Hour}
	soon := linksRead.Unix() + 60
	for _, body := range []string{
		fmt.Sprintf("/a?Expires=%d", soon),
		fmt.Sprintf(`"/a?Expires=%d", "/b?Signature=0"`, soon),
		fmt.Sprintf("/a?Expires=%d&sig=0", soon+86400),
		fmt.Sprintf("/a?Expires=%d&sig=0", soon-86400),
		"/a?se=north&sig=0",
	} {
		if life, reason := lifeWithLinks(r, nil, body); life != time.Hour || reason != "" {
			t.Errorf("%s: kept for %s, %q", body, life, reason)
		}
	}
	justDead := fmt.Sprintf("/a?Expires=%d&sig=0", linksRead.Unix())
	if _, reason := lifeWithLinks(r, nil, justDead); reason != reasonSignedLink {
		t.Errorf("a link that has just run out gives %q", reason)
	}
	if _, reason := lifeWithLinks(new(Rules), nil, justDead); reason != "" {
		t.Errorf("under ttl origin it gives %q", reason)
	}
}

func FuzzLinks(f *testing.F) {
	f.Add(`?X-Amz-Expires=99999999999999999999&sig\`)
	f.Add("?expires=-1&signature=&se=9999-12-31")
	f.Fuzz(func(t *testing.T, body string) {
		r := &Rules{TTL: time.Hour}
		if life, reason := lifeWithLinks(r, nil, body); reason == "" && (life <= 0 || life > time.Hour) {
			t.Errorf("kept for %s", life)
		}
	})
}

func BenchmarkLinksInAPlainBody(b *testing.B) {
	body := []byte(strings.Repeat(`{"assignee":"ann","title":"a design","url":"/issues?page=2"},`, 160))
	r := &Rules{TTL: time.Hour}
	for b.Loop() {
		r.LimitToLinks(Terms{Lifetime: Unlimited}, nil, body, linksRead)
	}
}

func TestCappedRulesHaveNoLongerTTL(t *testing.T) {
	peak, _ := ParsePeak("daily", "00:00-24:00", 2*time.Hour)
	r := &Rules{
		TTL:      time.Hour,
		Schedule: Schedule{Peaks: []Peak{peak}, Zone: time.UTC},
		Statuses: map[int]time.Duration{200: 0, 404: 3 * time.Hour},
	}
	capped := r.Capped(time.Minute)
	for _, terms := range []Terms{{Lifetime: Unlimited}, {Lifetime: 3 * time.Hour}} {
		if kept := capped.Retention(terms); kept != time.Minute {
			t.Errorf("%+v is kept for %s", terms, kept)
		}
	}
	if r.TTLAt(linksRead) != 2*time.Hour || r.Statuses[404] != 3*time.Hour {
		t.Error("the rules themselves have changed")
	}
}
