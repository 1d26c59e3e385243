package adapters_test

import (
	"fmt"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func startNode(t *testing.T, env ...string) *server {
	t.Parallel()
	s := startServer(t, env, "node", "--require", "./cache-reads.cjs", "testdata/server.mjs")
	s.testContract(t)
	t.Run("each way to call pg and to answer", func(t *testing.T) {
		s.want(t, "a:id={1}", "callback", byID(1)).WantBody(t, "[[1]]")
		s.want(t, "a:id={1}", "reused", byID(1)).WantBody(t, "[[1]]")
		s.want(t, "a:id={1}", "head-first", byID(1))
		s.want(t, "a:id={1}", "compressed", byID(1)).WantHeader(t, "Content-Encoding", "gzip")
	})
	t.Run("statements keep their order", func(t *testing.T) {
		s.want(t, "a:x={7}", "unawaited",
			run("select id from a where x = $1", 7),
			run("set application_name = 'second'"),
			run("select current_setting('application_name')"),
		).WantBody(t, `[["second"]]`)
	})
	t.Run("a failed analysis spares a transaction that is not awaited", func(t *testing.T) {
		s.want(t, "a:id={1}", "unawaited", byID(1))
		s.db.SQL(t, brokenFunction)
		s.want(t, "*", "unawaited", run("begin"), run("select id + 1 from a where id = 1"), run("commit"))
		s.db.SQL(t, adapters.Function)
	})
	return s
}

func TestNodeLosesNoQueryUnderASharedBatcher(t *testing.T) {
	s := startNode(t, "LOAD_AS=require")
	for n, header := range s.twentyAtOnce(t, "batched") {
		rig.WantText(t, header, hashed(fmt.Sprintf("{%d}", n)), hashed(fmt.Sprintf("{%d}", 100+n)))
	}
}

func TestNodeExact(t *testing.T) {
	startNode(t, "LOAD_AS=import", "CACHE_READS=exact").testExactAtOnce(t)
}
