package redistore

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var sources embed.FS

var (
	lookupScript           = script("shared", "lookup")
	leaseScript            = script("shared", "lease")
	commitScript           = script("shared", "state", "stage", "commit")
	purgeKeyScript         = script("shared", "purge_key")
	sweepScript            = script("shared", "state", "sweep")
	unlistScript           = script("unlist")
	sizeScript             = script("shared", "size")
	markScript             = script("shared", "mark")
	sharedMarkScript       = script("shared", "shared_mark")
	rootScript             = script("shared", "root")
	purgeMarkScript        = script("shared", "purge_mark")
	purgeSharedMarkScript  = script("shared", "purge_shared_mark")
	credentialsScript      = script("shared", "credentials")
	endCredentialsScript   = script("shared", "end_credentials")
	endedCredentialsScript = script("ended_credentials")
	logGroupsScript        = script("log_groups")
	readLogScript          = script("read_log")
)

// script joins files into one script.
func script(files ...string) *redis.Script { return redis.NewScript(source(files...)) }

func source(files ...string) string {
	var text []byte
	for _, file := range files {
		part, err := sources.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		text = append(text, part...)
	}
	return string(text)
}
