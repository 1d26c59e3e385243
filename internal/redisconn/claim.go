package redisconn

import (
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed claim.lua
	claimSource string
	claimScript = redis.NewScript(claimSource)
)

// Claim gives a key to one holder in the fleet for a while, or extends that holder's time. A keep of 0 releases it.
// It returns 0 if the claim was free or the holder's own, and otherwise how long the other holder has left.
func (c *Conn) Claim(key, holder string, keep time.Duration) (left time.Duration, _ error) {
	keepMS := (keep + time.Millisecond - 1).Milliseconds() // rounded up, so that a short keep does not release
	call := Script(claimScript, []string{key}, holder, keepMS)
	if err := c.Send(Control(call)); err != nil {
		return 0, err
	}
	leftMS, err := call.Int64()
	return time.Duration(leftMS) * time.Millisecond, err
}
