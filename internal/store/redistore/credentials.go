package redistore

import (
	"slices"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// maxOwedCredentials bounds the ends of credentials that a node keeps during an outage, since anybody can make
	// up credentials and get a 401. Past it, only those that have copies in this node's memory are kept.
	maxOwedCredentials = 10_000
	// endingLife is how long a record says that its end is under way, if the node that ends it dies.
	endingLife = time.Minute
)

// credentialsState is what the record of one set of credentials holds. It is zero for a slot that has none.
type credentialsState struct {
	// nonce ties entries to the record, as a mark's does.
	nonce nonce
	// filled says that an entry has been stored under the nonce. Only then does their end reach the other nodes,
	// so only then may a node keep a copy in memory.
	filled bool
}

func credentialsStateOf(call *redisconn.Call) credentialsState {
	reply, _ := call.Int64Slice()
	if len(reply) != 2 {
		return credentialsState{}
	}
	return credentialsState{nonce: nonce(reply[0]), filled: reply[1] == 1}
}

func (s *Store) readCredentials(key string) *redisconn.Call {
	record := []string{s.conn.Prefix + key}
	return redisconn.Script(credentialsScript, record, int64(newNonce()), markFloor.Milliseconds())
}

// joinCredentials is the call by which a commit notes that its credentials have an entry.
func (s *Store) joinCredentials(key string, began nonce, keep time.Duration) redisconn.Shared {
	return redisconn.Shared{
		Name: key + "\n" + keep.String() + "\n" + strconv.FormatInt(int64(began), 10),
		Make: func(string) *redisconn.Call {
			record := []string{s.conn.Prefix + key}
			return redisconn.Script(credentialsScript, record, int64(began), keep.Milliseconds(), true)
		},
	}
}

// purgeCredentials is Purge for the end of credentials.
func (s *Store) purgeCredentials(purge *invalidate.Purge) error {
	s.fills.Void(purge)
	owesTooMany := s.Outbox().OwedCredentials() >= maxOwedCredentials
	if owesTooMany && !slices.ContainsFunc(purge.Keys, s.memory.generations.has) {
		s.conn.Report.Quiet().Warn("too many credentials have ended while Redis is away: " +
			"if further ones have entries there, those serve until private_ttl is over")
		return store.ErrOwed
	}
	return s.fleet.Purge(purge)
}

// endCredentials implements fleet.Cache.EndCredentials.
func (s *Store) endCredentials(keys []string) (filled []string, told func(), _ error) {
	id := s.fleet.NewID()
	ends := make([]*redisconn.Call, len(keys))
	for i, key := range keys {
		ends[i] = redisconn.Script(endCredentialsScript, []string{s.conn.Prefix + key}, id, endingLife.Milliseconds())
	}
	if err := s.sendInSteps(redisconn.Purge, ends); err != nil {
		return nil, nil, err
	}
	var ended []*redisconn.Call
	for i, key := range keys {
		if ends[i].Val() == int64(1) {
			filled = append(filled, key)
			ended = append(ended, redisconn.Script(endedCredentialsScript, []string{s.conn.Prefix + key}, id))
		}
	}
	s.conn.Report.Purges.WithLabelValues("credentials").Add(float64(len(filled)))
	// If this fails, the next end of the same credentials only tells the nodes once more.
	return filled, func() { _ = s.sendInSteps(redisconn.Purge, ended) }, nil
}
