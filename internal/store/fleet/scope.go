package fleet

import (
	"encoding/json"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// spellScope spells what a write could purge for other nodes, widened if it has too many names or bytes.
func spellScope(scope *invalidate.Purge, maxNames int) string {
	const bytesPerName = 256
	fits := func(text []byte) bool { return len(text) <= maxNames*bytesPerName }

	own := new(invalidate.Purge)
	own.Merge(scope)
	own.Tidy()
	if own.Size() <= maxNames {
		if text, _ := json.Marshal(own.Notice()); fits(text) {
			return string(text)
		}
	}
	own.Widen()
	if text, _ := json.Marshal(own.Notice()); fits(text) {
		return string(text)
	}
	text, _ := json.Marshal((&invalidate.Purge{All: true}).Notice())
	return string(text)
}
