package backend

import (
	"net/http"
	"slices"
	"time"
)

// sentBody is a whole body on its way to clients. It takes its room once, however many of them there are.
type sentBody struct {
	id      *byte
	room    int64
	senders int
	// overdrawn says that there was no room for it.
	overdrawn bool
}

// idOf names a body by its memory, which the copies of an entry share. The body must have some capacity.
func idOf(body []byte) *byte { return &body[:1][0] }

// overdraft is a request that sends a body for which there was no room.
type overdraft struct {
	share  *Share
	client http.ResponseWriter
	since  time.Time
}

// Reserve reports whether there is room to send a body that exists already, such as an entry's. A slow client keeps it
// alive after it has been purged or evicted. The size includes all else that lives as long as the body does.
func (s *Share) Reserve(body []byte, size int) bool {
	room := charge(int64(size))
	if s == nil || room == 0 {
		return true
	}
	buffers.Lock()
	defer buffers.Unlock()
	if buffers.bodies[idOf(body)] == nil && buffers.used+room > buffers.limit {
		s.refused = true
		return false
	}
	s.holdBody(body, room)
	return true
}

// BeginSending counts the body that the client gets, in place of all that it was made from.
//
// It cannot refuse: the backend has answered, or would not apply the filter. Bodies that find no room may overdraw the
// buffers by half. Past that, their slowest clients are cut off.
func (s *Share) BeginSending(body []byte, size int, client http.ResponseWriter) {
	room := charge(int64(size))
	if room == 0 && s.taken == s.uploaded && s.body == nil {
		return
	}
	buffers.Lock()
	defer buffers.Unlock()
	buffers.used -= s.taken - s.uploaded
	s.taken = s.uploaded
	s.dropEssential()
	if room == 0 {
		s.dropBody()
		return
	}
	s.holdBody(body, room)
	if s.body.overdrawn {
		buffers.overdrafts = append(buffers.overdrafts, overdraft{share: s, client: client, since: time.Now()})
		cutOffSlowClients()
	}
}

// holdBody replaces the body that the request holds. Like the functions below, it is called with the buffers locked.
func (s *Share) holdBody(body []byte, room int64) {
	id := idOf(body)
	if s.body != nil && s.body.id == id {
		return
	}
	s.dropBody()
	if buffers.bodies[id] == nil {
		buffers.used += room
		buffers.bodies[id] = &sentBody{id: id, room: room, overdrawn: buffers.used > buffers.limit}
	}
	s.body = buffers.bodies[id]
	s.body.senders++
}

func (s *Share) dropBody() {
	body := s.body
	if body == nil {
		return
	}
	s.body = nil
	if body.overdrawn {
		buffers.overdrafts = slices.DeleteFunc(buffers.overdrafts, func(o overdraft) bool { return o.share == s })
	}
	body.senders--
	if body.senders == 0 {
		delete(buffers.bodies, body.id)
		buffers.used -= body.room
	}
}

// overdrawn is the room that the overdrafts take.
func overdrawn() (room int64) {
	for _, o := range buffers.overdrafts {
		room += o.share.body.room / int64(o.share.body.senders)
	}
	return room
}

// cutOffSlowClients fails the oldest overdrafts' writes until the rest fit in half of the buffers.
// If the oldest is too young to be slow, it looks again later, since no further request may come.
func cutOffSlowClients() {
	for room := overdrawn(); room > buffers.limit/2; {
		oldest := buffers.overdrafts[0]
		if left := slowClient - time.Since(oldest.since); left > 0 {
			cutOffLater(left)
			return
		}
		_ = http.NewResponseController(oldest.client).SetWriteDeadline(oldest.since) // all Caddy's protocols have it
		room -= oldest.share.body.room / int64(oldest.share.body.senders)
		buffers.overdrafts = slices.Delete(buffers.overdrafts, 0, 1)
	}
}

func cutOffLater(wait time.Duration) {
	if buffers.cutOffDue {
		return
	}
	buffers.cutOffDue = true
	time.AfterFunc(wait, func() {
		buffers.Lock()
		defer buffers.Unlock()
		buffers.cutOffDue = false
		cutOffSlowClients()
	})
}
