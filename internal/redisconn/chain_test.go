package redisconn

import (
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	appendSource = "return redis.call('APPEND', KEYS[1], table.concat(ARGV))\n"
	readSource   = "return redis.call('MGET', unpack(KEYS))\n"
)

var testChain = NewChain(appendSource, readSource)

func appending(key string, texts ...any) *Call {
	return Script(redis.NewScript(appendSource), []string{key}, texts...)
}

func sendChained(t *testing.T, c *Conn, calls ...*Call) bool {
	t.Helper()
	sent, err := c.SendChained(Purge, testChain, calls)
	rig.Must(t, err)
	return sent
}

func TestAChainRunsInOrderAndStopsAtARefusal(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	c := connect(t, at(server.Addr), rig.Patience)
	last := appending("a", "z")
	read := Script(redis.NewScript(readSource), []string{"a", "b"})
	rig.WantEqual(t, "sent", sendChained(t, c, appending("a", "x", "y"), appending("b", 1), read, last), true)
	if texts, _ := read.StringSlice(); !slices.Equal(texts, []string{"xy", "1"}) {
		t.Errorf("read %q", texts)
	}
	rig.WantEqual(t, "the last reply", last.Val(), any(int64(3)))

	server.Do(t, "LPUSH", "list", "x")
	rig.WantEqual(t, "sent with a refusal", sendChained(t, c, appending("list", "x"), appending("a", "!")), false)
	long := appending("a", slices.Repeat([]any{"!"}, maxChainedWords)...)
	rig.WantEqual(t, "sent though long", sendChained(t, c, long), false)
	rig.WantEqual(t, "the value", server.Do(t, "GET", "a").Val(), any("xyz"))
}

// A Cluster of one shard works as a single server, but refuses a script whose keys lie in several slots.
func TestAServerWithSlotsIsSentOneChainOnly(t *testing.T) {
	t.Parallel()
	server := rig.StartCluster(t).Primaries[0]
	c := connect(t, at(server.Addr), rig.Patience)
	for range 2 {
		rig.WantEqual(t, "sent", sendChained(t, c, appending("a", "x"), appending("b", "x")), false)
	}
	refusals := server.Client.InfoMap(t.Context(), "errorstats").Item("Errorstats", "errorstat_CROSSSLOT")
	rig.WantEqual(t, "refusals", refusals, "count=1")
}
