package redisconn

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func newConn(t *testing.T, address Address, timeout time.Duration) *Conn {
	t.Helper()
	c, err := New(address, "cache:", telemetry.New())
	rig.Must(t, err)
	t.Cleanup(func() { c.Close() })
	c.SetTimeout(timeout)
	return c
}

func at(addr string) Address { return Address{Mode: Standalone, URL: "redis://" + addr} }

// connect does what a first heartbeat does.
func connect(t *testing.T, address Address, timeout time.Duration) *Conn {
	t.Helper()
	c := newConn(t, address, timeout)
	survey, err := c.Survey("key")
	rig.Must(t, err)
	rig.Must(t, c.Restore(survey, survey.History))
	return c
}

// unconnected has a closed breaker, and never dials.
func unconnected(t *testing.T) *Conn {
	c := newConn(t, at("127.0.0.1:0"), time.Second)
	rig.Must(t, c.Restore(new(Survey), 1))
	return c
}

func ping(c *Conn, kind Kind, size int) error {
	return c.Send(Request{Kind: kind, Size: size, Calls: []*Call{Command("ping")}})
}

func fill(turns lane) {
	for range cap(turns) {
		turns.enter()
	}
}

func TestFailuresThatComeTogetherCountAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := unconnected(t)
		for round := 1; round <= failuresToTrip; round++ {
			began := time.Now()
			time.Sleep(time.Second)
			for range 100 {
				c.countFailure(began, errors.New("silence"))
			}
			rig.WantEqual(t, "the breaker is open", c.Epoch() == 0, round == failuresToTrip)
		}
	})
}

func TestABodyThatGetsNoTurnIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := unconnected(t)
		fill(c.lanes.huge)
		for range 2 * failuresToTrip {
			rig.WantEqual(t, "the error", ping(c, Commit, 3<<20), ErrBusy)
		}
		rig.WantEqual(t, "the epoch", c.Epoch(), 1)
	})
}

func TestRedisGetsTimeForThisNodesOwnBodies(t *testing.T) {
	c := unconnected(t)
	for bytes, want := range map[int64]time.Duration{0: time.Second, 1e7: 2 * time.Second, 1e9: 3 * time.Second} {
		c.bodyBytes.Store(bytes)
		rig.WantEqual(t, "the patience", c.Patience(), want)
	}
}

func TestTheLongestSilenceIsThatBetweenAnyTwoAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := unconnected(t)
		for _, pause := range []time.Duration{time.Second, 3 * time.Second, 2 * time.Second} {
			time.Sleep(pause)
			c.noteAnswer()
		}
		rig.WantEqual(t, "the longest silence", c.LongestSilence(), 3*time.Second)
		rig.WantEqual(t, "the longest since", c.LongestSilence(), 0)
	})
}

func TestNothingWaitsBehindLargerBodies(t *testing.T) {
	t.Parallel()
	c := connect(t, at(rig.StartRedis(t).Addr), rig.Patience)
	fill(c.lanes.huge)
	fill(c.lanes.lists)
	rig.Must(t, ping(c, Commit, hugeBody))
	fill(c.lanes.large)
	rig.Must(t, ping(c, Commit, LargeBody))
	fill(c.lanes.small)
	rig.Must(t, ping(c, Commit, smallCommit))
	rig.Must(t, ping(c, List, 0))
	rig.Must(t, c.Send(Control(Command("ping"))))
	fill(c.lanes.control)
	rig.Must(t, ping(c, Read, 0))
	rig.Must(t, ping(c, Purge, 0))
	rig.Must(t, c.Probe(Command("ping")))
}

func TestEachReadOfABatchGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	c := connect(t, at(rig.StartRedis(t).Addr), rig.Patience)
	echo := redis.NewScript("return tonumber(ARGV[1])") // which Redis does not have yet
	var reading sync.WaitGroup
	for i := range int64(100) {
		reading.Go(func() {
			call := Script(echo, nil, i)
			shared := []Shared{{Name: "mark", Make: func(name string) *Call { return Command("echo", name) }}}
			err := c.Send(Request{Kind: Read, Calls: []*Call{call}, Shared: shared})
			if err != nil || call.Val() != i || shared[0].Call.Val() != "mark" {
				t.Errorf("read %d: %v", i, err)
			}
		})
	}
	reading.Wait()
}

func TestARefusalInABatchFailsOnlyItsOwnPurge(t *testing.T) {
	t.Parallel()
	c := connect(t, at(rig.StartRedis(t).Addr), rig.Patience)
	var purging sync.WaitGroup
	for i := range 100 {
		purging.Go(func() {
			command := []string{"ping", "unknown"}[i%2]
			err := c.Send(Request{Kind: Purge, Calls: []*Call{Command("ping"), Command(command)}})
			if Refused(err) != (command == "unknown") {
				t.Errorf("%s: %v", command, err)
			}
		})
	}
	purging.Wait()
}

func TestIdleTLSConnectionsThatTheServerClosedAreNoFailure(t *testing.T) {
	t.Parallel()
	certs := rig.NewCerts(t)
	server := rig.StartTLSRedis(t, certs)
	files := &TLSFiles{CA: certs.CA, Cert: certs.Cert, Key: certs.Key}
	c := connect(t, Address{Mode: Standalone, URL: server.URL(), TLS: files}, rig.Patience)
	var held []*redis.Conn
	for range 2 * maxHangUps {
		conn := c.Client().(*redis.Client).Conn()
		rig.Must(t, conn.Ping(t.Context()).Err())
		held = append(held, conn)
	}
	for _, conn := range held {
		conn.Close() // back into the pool
	}
	server.Do(t, "CLIENT", "KILL", "TYPE", "normal")
	rig.Must(t, c.Send(Control(Command("ping"))))
}

func TestTheTimeoutNeedNotCoverAHandshake(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	server := rig.StartRedis(t)
	far := rig.StartRelay(t, server.Addr, func([]byte) { time.Sleep(timeout * 2 / 5) })
	c := connect(t, at(far+"/1"), timeout) // HELLO, SELECT and two of INFO
	rig.Must(t, c.Send(Control(Command("ping"))))
}

func TestANewConnectionToARestartedServerOpensTheBreaker(t *testing.T) {
	for _, hidden := range []string{"nothing", "master_replid", "role"} {
		t.Run("INFO lacks "+hidden, func(t *testing.T) {
			t.Parallel()
			server := rig.StartRedis(t)
			c := connect(t, at(rig.StartRelay(t, server.Addr, rig.HideInfo(hidden))), rig.Patience)
			rig.Must(t, c.Send(Control(Command("ping"))))
			server.Restart(t)
			rig.WantEqual(t, "the error", c.Send(Control(Command("ping"))), ErrDown)
		})
	}
}

func TestAURLAtAClusterSaysWhatToWrite(t *testing.T) {
	t.Parallel()
	c := connect(t, at(rig.StartCluster(t).Primaries[0].Addr), rig.Patience)
	core, logs := observer.New(zap.ErrorLevel)
	c.Report.SetLogger(zap.New(core))
	err := c.Send(Control(Command("get", "a"), Command("get", "b"), Command("get", "c")))
	if !errors.Is(err, errNotCluster) || logs.FilterMessageSnippet("write `cluster`").Len() != 1 {
		t.Errorf("got %v, and logged %v", err, logs.All())
	}
}

func TestBesideKeepsAKeysSlot(t *testing.T) {
	c := &Conn{Prefix: "cache:"}
	rig.WantEqual(t, "beside a plain key", c.Beside("jobs", "job"), "cache:{jobs}job")
	rig.WantEqual(t, "beside a tagged key", c.Beside("a{b}c", "job"), "cache:{b}a{b}c:job")
}
