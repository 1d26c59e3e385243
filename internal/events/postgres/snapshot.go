package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// snapshot says which transactions had ended at one moment, as other sessions see it.
type snapshot struct {
	// next is one more than the highest id of a transaction that had ended.
	next    uint64
	running []uint64 // the lower ids that had not ended, sorted
}

// parseSnapshot reads the text of a pg_snapshot, xmin:xmax:xip,xip.
func parseSnapshot(text string) (snapshot, error) {
	var ids []uint64
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return snapshot{}, fmt.Errorf("reading a snapshot: %w", err)
		}
		ids = append(ids, id)
	}
	if len(ids) < 2 {
		return snapshot{}, fmt.Errorf("%q is not a snapshot", text)
	}
	return snapshot{next: ids[1], running: ids[2:]}, nil
}

// sees reports whether a transaction of the log is visible. The log gives the low 32 bits of its id, and the server
// keeps all ids in use within 2^31 of each other.
func (s snapshot) sees(xid uint32) bool {
	behind := int32(uint32(s.next) - xid)
	if behind <= 0 {
		return false
	}
	_, isRunning := slices.BinarySearch(s.running, s.next-uint64(behind))
	return !isRunning
}

// anyVisible is the id of some transaction that has ended, in the log's 32 bits.
func (s snapshot) anyVisible() uint32 {
	if len(s.running) > 0 {
		return uint32(s.running[0] - 1)
	}
	return uint32(s.next - 1)
}

func (s snapshot) equal(other snapshot) bool {
	return s.next == other.next && slices.Equal(s.running, other.running)
}
