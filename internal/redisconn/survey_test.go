package redisconn

import (
	"testing"
	"time"
)

func surveyOf(taken time.Duration, servers ...server) *Survey {
	return &Survey{History: hashOfIDs(servers), servers: servers, taken: time.Unix(0, 0).Add(taken)}
}

func primary(replicationID, runID string) server {
	return server{role: "master", replicationID: replicationID, runID: runID, neverPromoted: true}
}

func TestASurveyContinuesAnotherOnlyIfNothingCanBeLost(t *testing.T) {
	promoted := primary("new", "run")
	promoted.neverPromoted = false
	other := primary("other", "other run")
	earlier := surveyOf(0, primary("old", "run"), other)
	for name, c := range map[string]struct {
		later *Survey
		want  bool
	}{
		"no change":                  {surveyOf(time.Hour, other, primary("old", "run")), true},
		"a first replica":            {surveyOf(time.Second, primary("new", "run"), other), true},
		"a restart or a failover":    {surveyOf(time.Second, primary("new", "new run"), other), false},
		"demoted and promoted again": {surveyOf(time.Second, promoted, other), false},
		"a new id after a long gap":  {surveyOf(time.Hour, primary("new", "run"), other), false},
		"a shard less":               {surveyOf(time.Second, other), false},
	} {
		if got := c.later.Continues(earlier); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if surveyOf(0, primary("new", "")).Continues(surveyOf(0, primary("old", ""))) {
		t.Error("a server that has no run_id was taken for the same process")
	}
}

func TestTheHistoryIsNamedAsVersion1NamesIt(t *testing.T) {
	const sha256OfTheSortedIDs = 0xc8687a08aa5d6ed2 // of "a b"
	if got := surveyOf(0, primary("b", "1"), primary("a", "2")).History; got != sha256OfTheSortedIDs|1 {
		t.Errorf("got %#x", got)
	}
}
