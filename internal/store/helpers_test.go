package store_test

import "github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"

// Short names for what nearly each line of these tests needs.
const ttl = storetest.TTL

var (
	slotOf      = storetest.SlotOf
	ownedSlotOf = storetest.OwnedSlotOf
	entryOf     = storetest.EntryOf
	commit      = storetest.Commit
	fillEndOf   = storetest.FillEndOf
	wantError   = storetest.WantError
)
