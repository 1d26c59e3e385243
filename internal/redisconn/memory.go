package redisconn

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// Memory is how much memory a primary uses, and how far the cache may fill it.
type Memory struct {
	Used int64
	// Limit is 0 if there is none: Redis evicts any key by itself, or does not say how much memory it has.
	Limit int64
	// Primaries is the number of servers that share the cache's entries.
	Primaries int
}

// Free is how many bytes are left below the limit. It is negative past it.
func (m Memory) Free() int64 { return m.Limit - m.Used }

// Memory asks each primary for its memory, and returns that of the one with the least room.
func (c *Conn) Memory() (Memory, error) {
	c.mu.Lock()
	primaries := c.known.Primaries
	c.mu.Unlock()
	if c.Epoch() == 0 {
		return Memory{}, ErrDown
	}
	answers := make([]Memory, len(primaries))
	var asking errgroup.Group
	for i, primary := range primaries {
		asking.Go(func() (err error) {
			answers[i], err = c.askMemory(primary)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return Memory{}, c.explain(err)
	}
	var fullest Memory
	for _, m := range answers {
		if fullest.Limit == 0 || m.Limit != 0 && m.Free() < fullest.Free() {
			fullest = m
		}
	}
	fullest.Primaries = len(primaries)
	return fullest, nil
}

func (c *Conn) askMemory(primary *redis.Client) (Memory, error) {
	ctx, done := c.callContext(context.Background())
	defer done()
	info := primary.InfoMap(ctx, "memory")
	for i := 0; i < maxHangUps && hungUp(info.Err()); i++ {
		info = primary.InfoMap(ctx, "memory")
	}
	if err := info.Err(); err != nil && !Refused(err) {
		return Memory{}, fmt.Errorf("INFO memory: %w", err)
	}
	return memoryOf(info.Val()["Memory"]), nil
}

// memoryOf reads the section of INFO. The limit leaves room for the application that shares the server.
func memoryOf(info map[string]string) Memory {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(info[name], 10, 64) // 0 if a managed service leaves it out
		return n
	}
	// Redis does not count the buffers of replicas and of the AOF against maxmemory.
	m := Memory{Used: number("used_memory") - number("mem_not_counted_for_evict")}
	switch maxmemory := number("maxmemory"); {
	case maxmemory == 0: // Redis then evicts nothing, whatever its policy
		m.Limit = number("total_system_memory") / 2
	case !strings.HasPrefix(info["maxmemory_policy"], "allkeys-"):
		m.Limit = maxmemory - maxmemory/5
	}
	return m
}
