package fleet

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// registerLife is how long a silent node stays in the register.
	registerLife = 10 * time.Second
	// version follows the four numbers of a member's line. Nodes of commit 4dcc7f8 send no fences to a node without it.
	version = "v2"
)

// register is the fleet as Redis knew it at one moment. Times are Redis's, in milliseconds.
type register struct {
	now     int64
	born    int64 // when the register was made, or when Redis's history last changed
	members map[string]member
}

// member is one node's line in the register.
type member struct {
	seen   int64 // its latest heartbeat
	permit int64 // how long after that it may serve from memory
	clean  int64 // a time at which it owed no purge and no job; 0 if it owes some or was away
	quiet  int64 // each write that it began before then has ended

	// expected is what its long writes could purge, as a notice, or empty.
	expected string
}

// line is the member as the renew script takes it.
func (m member) line() string {
	return fmt.Sprintf("%d %d %d %s %s", m.permit, m.clean, m.quiet, version, m.expected)
}

func parseMember(line string) (m member, ok bool) {
	fields := strings.SplitN(line, " ", 6)
	numbers := [...]*int64{&m.seen, &m.permit, &m.clean, &m.quiet}
	if len(fields) < 6 {
		return m, false
	}
	for i, number := range numbers {
		var err error
		if *number, err = strconv.ParseInt(fields[i], 10, 64); err != nil {
			return m, false
		}
	}
	m.expected = fields[5]
	return m, true
}

func parseRegister(reply any) *register {
	fields := textsOf(reply)
	r := &register{members: map[string]member{}}
	if len(fields) > 0 {
		r.now, _ = strconv.ParseInt(fields[0], 10, 64)
	}
	r.born = r.now
	for i := 1; i+1 < len(fields); i += 2 {
		if fields[i] == "born" {
			r.born, _ = strconv.ParseInt(fields[i+1], 10, 64)
		} else if m, ok := parseMember(fields[i+1]); ok {
			r.members[fields[i]] = m
		}
	}
	return r
}

// textsOf reads an array reply. A nil in it is empty.
func textsOf(reply any) []string {
	elements, _ := reply.([]any)
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i], _ = element.(string)
	}
	return texts
}

// left is what remains of a span that began at a time. A clock that was set back does not stretch it.
func (r *register) left(began int64, span time.Duration) time.Duration {
	return span - time.Duration(max(r.now-began, 0))*time.Millisecond
}

// live are the nodes that have been heard from within one permit.
func (r *register) live() map[string]member {
	live := map[string]member{}
	for node, m := range r.members {
		if r.left(m.seen, memoryPermit) > 0 {
			live[node] = m
		}
	}
	return live
}
