package backend

import "sync"

// leastClaim is what a request's first essential body counts as, since one of unknown length starts small and grows.
const leastClaim = 4 << 20

// essentialTurn wakes one of the requests that wait in claimEssential, and that one wakes the next.
var essentialTurn = sync.NewCond(&buffers)

// TakeEssential takes room for the copies of a response that its client cannot do without. It may wait for that.
func (s *Share) TakeEssential(size int) { s.take(charge(int64(size)), forEssential) }

// DropResponse frees the room of a response that the client will not get.
func (s *Share) DropResponse() { s.BeginSending(nil, 0, nil) }

// claimEssential waits while the bodies that cannot be refused take more than the whole budget. Each wait ends, since
// a request that has had its turn never waits again, the claim of a call that stalls lapses, and slow clients are cut
// off. It is called with the buffers locked.
func (s *Share) claimEssential(size int64) {
	if !s.hadTurn {
		for buffers.essential+overdrawn() > buffers.limit {
			cutOffSlowClients()
			essentialTurn.Wait()
		}
		essentialTurn.Signal()
		s.hadTurn = true
		size = max(size, leastClaim)
	}
	buffers.essential += size
	s.essential += size
}

// letClaimLapse is for a call that takes long: its backend or its client may never go on. Its room stays taken.
func (s *Share) letClaimLapse() {
	buffers.Lock()
	defer buffers.Unlock()
	s.endClaim()
}

// dropEssential is called with the buffers locked, whenever the request gives up room.
func (s *Share) dropEssential() {
	s.hadTurn = false
	s.endClaim()
}

func (s *Share) endClaim() {
	buffers.essential -= s.essential
	s.essential = 0
	essentialTurn.Signal()
}
