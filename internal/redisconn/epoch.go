package redisconn

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

var (
	errNewHistory = errors.New("redis has restarted or failed over")
	errReplica    = errors.New("the server is a replica: give the address of the primary")
)

// Survey is what the primaries said of themselves at one moment.
//
// Redis takes a new master_replid whenever it restarts or is promoted, which
// are the two ways for it to forget a purge. The epoch is a hash of all
// primaries' ids, and an entry counts only in the epoch that it was fetched in.
type Survey struct {
	Epoch     uint64
	Primaries []*redis.Client
	// Control is the primary that holds the key that the survey was asked about.
	Control *redis.Client

	names []string // the primaries' ids and addresses
}

// Survey asks each primary for its history.
func (c *Conn) Survey(controlKey string) (*Survey, error) {
	c.mu.Lock()
	c.met = nil
	c.mu.Unlock()
	survey, err := c.findPrimaries(controlKey)
	var ids []string
	if err == nil {
		ids, err = c.askPrimaries(survey)
	}
	if err != nil {
		c.Report.RedisErrors.Inc()
		return nil, err
	}
	slices.Sort(ids)
	sum := sha256.Sum256([]byte(strings.Join(ids, " ")))
	survey.Epoch = binary.BigEndian.Uint64(sum[:]) | 1
	return survey, nil
}

// askPrimaries returns their ids. Redis 7.0 goes on listing a failed primary
// after its replica has taken over, so a silent one counts only if it owns slots.
func (c *Conn) askPrimaries(survey *Survey) (ids []string, _ error) {
	listed, silent := survey.Primaries, map[*redis.Client]error{}
	survey.Primaries = nil
	for _, primary := range listed {
		id, err := c.historyOf(primary)
		if err != nil {
			silent[primary] = err
			continue
		}
		ids, survey.names = append(ids, id), append(survey.names, id, primary.Options().Addr)
		survey.Primaries = append(survey.Primaries, primary)
	}
	for primary, err := range silent {
		if ids == nil || c.mayOwnSlots(primary, survey.Primaries[0]) {
			return nil, err
		}
	}
	return ids, nil
}

func (c *Conn) mayOwnSlots(primary, witness *redis.Client) bool {
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout())
	defer cancel()
	slots, err := witness.ClusterSlots(ctx).Result() //nolint:staticcheck // one entry for each range that has an owner, which is what is asked
	return err != nil || slices.ContainsFunc(slots, func(owned redis.ClusterSlot) bool {
		return owned.Nodes[0].Addr == primary.Options().Addr || owned.Nodes[0].Addr == primary.Options().NodeAddress
	})
}

func (c *Conn) findPrimaries(controlKey string) (survey *Survey, err error) {
	cluster, isCluster := c.client.(*redis.ClusterClient)
	if !isCluster {
		only := c.client.(*redis.Client)
		return &Survey{Primaries: []*redis.Client{only}, Control: only}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout())
	defer cancel()
	survey = new(Survey)
	var mu sync.Mutex
	err = cluster.ForEachMaster(ctx, func(_ context.Context, primary *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		survey.Primaries = append(survey.Primaries, primary)
		return nil
	})
	if err == nil {
		survey.Control, err = cluster.MasterForKey(ctx, controlKey)
	}
	return survey, err
}

func (c *Conn) historyOf(primary *redis.Client) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.Timeout())
	defer cancel()
	id, role, err := replication(ctx, primary.Process)
	if err == nil && role != "master" {
		// go-redis drops a connection that answers READONLY, so the next one finds the new primary.
		primary.Del(ctx, c.Own("probe"))
		err = errReplica
	}
	return id, err
}

func replication(ctx context.Context, process func(context.Context, redis.Cmder) error) (id, role string, err error) {
	info := redis.NewInfoCmd(ctx, "info", "replication")
	if err := process(ctx, info); err != nil {
		return "", "", fmt.Errorf("INFO replication: %w", err)
	}
	return info.Item("Replication", "master_replid"), info.Item("Replication", "role"), nil
}

// Restore closes the breaker, unless a server that the survey does not know has been used since it began.
func (c *Conn) Restore(survey *Survey) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = survey
	if slices.ContainsFunc(c.met, func(name string) bool { return !slices.Contains(survey.names, name) }) {
		c.trip(errNewHistory)
		return errNewHistory
	}
	c.epoch.Store(survey.Epoch)
	c.failures.Store(0)
	c.Report.RedisUp.Set(1)
	return nil
}

// meet opens the breaker unless the id or address is that of a known primary.
func (c *Conn) meet(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.met, name) {
		c.met = append(c.met, name)
	}
	if !slices.Contains(c.known.names, name) {
		c.trip(errNewHistory)
	}
}

func (c *Conn) onConnect(ctx context.Context, conn *redis.Conn) error {
	id, role, err := replication(ctx, conn.Process)
	_, isCluster := c.client.(*redis.ClusterClient)
	switch {
	case Refused(err): // a sentinel's ACL; that of a primary fails the survey
		return nil
	case role == "master":
		c.meet(id)
	case role != "" && !isCluster:
		c.meet("a replica")
	}
	return err
}

// nodeWatch notices a Cluster replica's promotion. go-redis asks replicas for
// the slot map, so it may reach the new primary on a connection that is not new.
type nodeWatch struct {
	conn    *Conn
	address string
}

func (nodeWatch) DialHook(next redis.DialHook) redis.DialHook { return next }

func (nodeWatch) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (w nodeWatch) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if ctx.Value(ourCalls{}) != nil && !slices.Contains([]string{"client", "hello", "auth"}, commands[0].Name()) {
			w.conn.meet(w.address)
		}
		return next(ctx, commands)
	}
}

// ourCalls marks the context of a pipeline of Calls, as against go-redis's own handshake.
type ourCalls struct{}
