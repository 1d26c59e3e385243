package redisconn

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// longestGap is the longest time between two surveys for which a new replication id can count as harmless.
// After repl-backlog-ttl, an hour by default, INFO no longer shows that a server was demoted and promoted again.
const longestGap = time.Minute

var (
	errReplica  = errors.New("the server is a replica: give the address of the primary")
	errSentinel = errors.New("the server is a sentinel: write `sentinel` in place of `url`, with ?master_name=NAME")
)

// Survey is what the primaries said of themselves at one moment.
//
// Redis takes a new master_replid whenever it restarts or is promoted, which are the two ways for it to forget a
// purge. An entry counts only in the epoch that it was fetched in, and an epoch is named after a History.
type Survey struct {
	// History is a hash of all primaries' replication ids.
	History   uint64
	Primaries []*redis.Client
	// Control is the primary that holds the key that the survey was asked about.
	Control *redis.Client

	servers []server
	taken   time.Time
}

// Continues reports whether Redis has provably lost nothing since an earlier survey, whatever their History.
func (s *Survey) Continues(earlier *Survey) bool {
	if len(s.servers) != len(earlier.servers) {
		return false
	}
	if s.History != earlier.History && s.taken.Sub(earlier.taken) > longestGap {
		return false
	}
	for _, now := range s.servers {
		if !slices.ContainsFunc(earlier.servers, now.continues) {
			return false
		}
	}
	return true
}

// HidesHistory reports whether History could stay the same though a primary has restarted.
func (s *Survey) HidesHistory() bool { return slices.ContainsFunc(s.servers, server.hidesHistory) }

// knows reports whether a server that was met is one of the primaries.
func (s *Survey) knows(met server) bool {
	return slices.ContainsFunc(s.servers, func(primary server) bool {
		if met.address != "" {
			return met.address == primary.address
		}
		return met.sameData(primary)
	})
}

func (s *Survey) lostAWitness() bool {
	return slices.ContainsFunc(s.servers, func(primary server) bool {
		return primary.witness != nil && primary.witness.lost.Load()
	})
}

// Survey asks each primary for its history. Only one may run at a time.
func (c *Conn) Survey(controlKey string) (*Survey, error) {
	c.mu.Lock()
	c.met = nil
	c.mu.Unlock()
	survey, err := c.findPrimaries(controlKey)
	if err == nil {
		err = c.askPrimaries(survey)
	}
	if err != nil {
		c.Report.RedisErrors.Inc()
		return nil, c.explain(err)
	}
	c.noteAnswer()
	c.dismissWitnesses(survey.Primaries)
	survey.History = hashOfIDs(survey.servers)
	survey.taken = time.Now()
	return survey, nil
}

// hashOfIDs is never 0. Each release must compute the same hash, since stored entries are sealed with it.
func hashOfIDs(servers []server) uint64 {
	var ids []string
	for _, s := range servers {
		ids = append(ids, s.replicationID)
	}
	slices.Sort(ids)
	sum := sha256.Sum256([]byte(strings.Join(ids, " ")))
	return binary.BigEndian.Uint64(sum[:]) | 1
}

func (c *Conn) findPrimaries(controlKey string) (*Survey, error) {
	cluster, isCluster := c.client.(*redis.ClusterClient)
	if !isCluster {
		only := c.client.(*redis.Client)
		return &Survey{Primaries: []*redis.Client{only}, Control: only}, nil
	}
	ctx, done := c.callContext(context.Background())
	defer done()
	survey := new(Survey)
	var mu sync.Mutex
	err := cluster.ForEachMaster(ctx, func(_ context.Context, primary *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		survey.Primaries = append(survey.Primaries, primary)
		return nil
	})
	if err != nil {
		return nil, err
	}
	survey.Control, err = cluster.MasterForKey(ctx, controlKey)
	return survey, err
}

// askPrimaries asks all at once, so that a heartbeat takes no longer with more of them. Redis 7.0 goes
// on listing a failed primary after its replica has taken over, so a silent one counts only if it owns slots.
func (c *Conn) askPrimaries(survey *Survey) error {
	listed := survey.Primaries
	answers := make([]server, len(listed))
	failures := make([]error, len(listed))
	var asking sync.WaitGroup
	for i, primary := range listed {
		asking.Go(func() { answers[i], failures[i] = c.ask(primary) })
	}
	asking.Wait()

	survey.Primaries = nil
	for i, primary := range listed {
		if failures[i] == nil && answers[i].hidesHistory() {
			answers[i].witness, failures[i] = c.witnessOf(primary)
		}
		if failures[i] == nil {
			survey.Primaries = append(survey.Primaries, primary)
			survey.servers = append(survey.servers, answers[i])
		}
	}
	for i, err := range failures {
		if err != nil && (survey.Primaries == nil || c.mayOwnSlots(listed[i], survey.Primaries[0])) {
			return err
		}
	}
	return nil
}

func (c *Conn) ask(primary *redis.Client) (server, error) {
	ctx, done := c.callContext(context.Background())
	defer done()
	s, err := describe(ctx, primary.Pipeline())
	for i := 0; i < maxHangUps && hungUp(err); i++ {
		s, err = describe(ctx, primary.Pipeline())
	}
	s.address = primary.Options().Addr
	switch {
	case err != nil:
		return s, err
	case s.isSentinel:
		return s, errSentinel
	case s.isReplica():
		// go-redis drops a connection that answers READONLY, so the next one finds the new primary.
		primary.Del(ctx, c.Own("probe"))
		return s, errReplica
	}
	return s, nil
}

func (c *Conn) mayOwnSlots(silent, other *redis.Client) bool {
	ctx, done := c.callContext(context.Background())
	defer done()
	//nolint:staticcheck // one entry for each range that has an owner, which is what is asked
	slots, err := other.ClusterSlots(ctx).Result()
	return err != nil || slices.ContainsFunc(slots, func(owned redis.ClusterSlot) bool {
		owner := owned.Nodes[0].Addr
		return owner == silent.Options().Addr || owner == silent.Options().NodeAddress
	})
}
