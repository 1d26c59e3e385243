package fleet

import (
	"encoding/json"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// spellExpected spells what a write could purge for other nodes, widened if it has too many names or bytes.
func spellExpected(expected *invalidate.Purge, maxNames int) string {
	const bytesPerName = 256
	bounded := new(invalidate.Purge)
	bounded.Merge(expected)
	for _, limit := range []int{maxNames, 0} {
		bounded.Bound(limit)
		if text := spell(bounded); len(text) <= maxNames*bytesPerName {
			return text
		}
	}
	return spell(&invalidate.Purge{All: true})
}

func spell(purge *invalidate.Purge) string {
	text, _ := json.Marshal(purge.Notice()) // it is plain data
	return string(text)
}
