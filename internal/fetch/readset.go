package fetch

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// UnderSchema narrows a variant by the version of the database's schema, if read sets purge it.
//
// A node learns a new version only after the purge for that DDL. A fill in between asks with the old version, so the
// adapter may answer from an analysis that no longer holds. That entry must not be found under the new version.
func (r *Reader) UnderSchema(v keys.Variant) keys.Variant {
	if r == nil || r.Readers == nil { // a dry run has no Reader
		return v
	}
	return v.With(r.Schema())
}

// askForReadSet adds the header that makes an adapter report.
func (r *Read) askForReadSet(header http.Header) {
	if r.Readers == nil {
		return
	}
	if version := r.Schema(); version != "" {
		header[readset.WantHeader] = []string{version}
	}
}

// readSetOf lists the marks of what a response read, or none if read sets do not purge it.
func (r *Read) readSetOf(response *backend.Response) []string {
	if r.Readers == nil {
		return nil
	}
	tags := readset.Parse(response.ReadSet)
	r.Telemetry.Advice.ReadSets.Filled(tags[0] == readset.Everything)
	return invalidate.Spell(readset.Marks(r.Readers(), tags))
}
