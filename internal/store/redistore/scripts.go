package redistore

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var sources embed.FS

var (
	lookupScript    = script("lookup")
	leaseScript     = script("lease")
	commitScript    = script("commit")
	purgeKeyScript  = script("purge_key")
	sweepScript     = script("sweep")
	markScript      = script("mark")
	rootScript      = script("root")
	logGroupsScript = script("log_groups")
	purgeMarkScript = script("purge_mark")
	claimScript     = script("claim")
)

func script(name string) *redis.Script {
	var text []byte
	for _, file := range []string{"shared", name} {
		source, err := sources.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		text = append(text, source...)
	}
	return redis.NewScript(string(text))
}
