package backend

import (
	"cmp"
	"sync"
)

const (
	// SmallBody is the size under which a body needs no room in the buffers.
	SmallBody = 64 << 10

	leastDefaultBuffers = 128 << 20
	defaultBodies       = 4
)

// buffers is the budget of all the bodies that are in flight in this process.
var buffers = struct {
	sync.Mutex
	limit    int64
	used     int64
	uploaded int64 // the part of used that request bodies hold
	// essential is what requests have claimed for bodies that cannot be refused, and are not being sent yet.
	essential int64

	bodies     map[*byte]*sentBody
	overdrafts []overdraft // the oldest first
	cutOffDue  bool        // a timer will look at them again
}{limit: leastDefaultBuffers, bodies: map[*byte]*sentBody{}}

// SetBuffers sets the budget. A size of 0 is the default, which has room for four of the largest bodies.
func SetBuffers(size, largestBody int64) {
	buffers.Lock()
	defer buffers.Unlock()
	buffers.limit = cmp.Or(size, max(leastDefaultBuffers, defaultBodies*largestBody))
}

// Share is what one request holds of the buffers. Its zero value holds nothing.
// It must be released once the response has been sent, however long the client takes.
type Share struct {
	taken     int64
	uploaded  int64
	essential int64
	hadTurn   bool // in claimEssential
	refused   bool
	body      *sentBody
}

// purpose is what room in the buffers is for.
type purpose uint8

const (
	// forUpload gets half of the buffers at most, so that stalled uploads leave room for fills.
	forUpload purpose = iota
	forResponse
	// forEssential may have to wait, but is never refused: the client would get a wrong answer without it.
	forEssential
)

// charge is the room that a buffer of a size takes.
func charge(size int64) int64 {
	if size < SmallBody {
		return 0
	}
	return size
}

func (s *Share) take(size int64, use purpose) bool {
	if size == 0 {
		return true
	}
	buffers.Lock()
	defer buffers.Unlock()
	if use == forEssential {
		s.claimEssential(size)
	}
	full := buffers.used+size > buffers.limit
	if use == forUpload {
		full = full || buffers.uploaded+size > buffers.limit/2
	}
	if full && use != forEssential {
		s.refused = true
		return false
	}
	buffers.used += size
	s.taken += size
	if use == forUpload {
		buffers.uploaded += size
		s.uploaded += size
	}
	return true
}

// grow returns a buffer with a larger capacity, if there is room for it.
func (s *Share) grow(buffer []byte, capacity int64, use purpose) ([]byte, bool) {
	if !s.take(charge(capacity)-charge(int64(cap(buffer))), use) {
		return buffer, false
	}
	return append(make([]byte, 0, capacity), buffer...), true
}

// doubled is the next capacity of a buffer that grows. A small body stays in a small buffer.
func doubled(buffer []byte, needed, most int64) int64 {
	const least = 512
	if needed < SmallBody {
		most = min(most, SmallBody-1)
	}
	return max(min(max(2*int64(cap(buffer)), least), most), needed)
}

// giveBack frees the room of a response's buffer that is no longer held.
func (s *Share) giveBack(buffer []byte) {
	size := charge(int64(cap(buffer)))
	if size == 0 {
		return
	}
	buffers.Lock()
	defer buffers.Unlock()
	buffers.used -= size
	s.taken -= size
	s.dropEssential()
}

// TakeUpload reports whether there is room for a further copy of the request's body, such as the decoded one.
func (s *Share) TakeUpload(body []byte) bool { return s.take(charge(int64(len(body))), forUpload) }

// Refused reports whether the buffers had no room for one of the request's bodies.
func (s *Share) Refused() bool { return s.refused }

// Release frees all that the request has held.
func (s *Share) Release() {
	if s.taken == 0 && s.body == nil {
		return
	}
	buffers.Lock()
	defer buffers.Unlock()
	buffers.used -= s.taken
	buffers.uploaded -= s.uploaded
	s.dropEssential()
	s.dropBody()
	*s = Share{}
}
