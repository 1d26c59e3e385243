package fleet

import (
	"slices"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// noteWills has this node's will stored again if Redis has lost it, or another node took this one for dead.
// Redis may then have lost the record of routes too.
func (f *Fleet) noteWills(wills []string) {
	if f.storedWill != "" && !slices.Contains(wills, f.node) {
		f.storedWill = ""
		f.routesChecked = nil
	}
}

// executeWills purges for each node that has left a will and has been silent for registerLife.
// The caller must have settled: after a long outage, the register lacks the living too.
func (f *Fleet) executeWills(renewed renewal) error {
	r := renewed.register
	for _, node := range renewed.wills {
		if m, listed := r.members[node]; listed && r.left(m.seen, registerLife) > 0 {
			continue
		}
		if err := f.executeWill(node); err != nil {
			return err
		}
	}
	return nil
}

// executeWill deletes the will last, so that it is not lost if this node dies too.
func (f *Fleet) executeWill(node string) error {
	read := redisconn.Command("hmget", f.willsKey(), node)
	if err := f.conn.Probe(read); err != nil {
		return err
	}
	will := textsOf(read.Val())[0]
	if will == "" {
		return nil // another node was quicker
	}
	purge := invalidate.ParseNotice(will).Purge()
	purge.Cause = "node died"
	if err := f.deliverFromHeartbeat(purge); err != nil {
		return err
	}
	f.conn.Report.Log().Warn("a node has ended without saying goodbye: purged the routes that its writes could purge",
		zap.String("node", node))
	return f.conn.Probe(redisconn.Command("hdel", f.willsKey(), node))
}
