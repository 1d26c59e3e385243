package redistore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// The stored format, version 1, as docs/internals/stored-format.md describes it. A value is
//
//	version(1) stored-at(6) soft-count(4)  written by the commit script, unless the value is staged
//	lasts(6)                               read by the lookup script
//	checksum(4) packing(1) record          read here
const (
	formatVersion = 1
	scriptBytes   = 11
	lastsBytes    = 6
	checked       = scriptBytes + lastsBytes + 4 // where the bytes under the checksum begin
	signpostLasts = 1<<48 - 1

	packedPlain = 0
	packedS2    = 1

	maxRecordBytes = 1 << 29 // Redis's own limit for a value
)

const (
	flagMadeETag = 1 << iota
	flagPublic
	flagMustRevalidate
	flagValidator
	flagPrefetched
)

var (
	errUnreadable = errors.New("the entry is damaged or of another format version")
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
)

// seal ties an entry to the state of its marks when its fill began.
type seal struct {
	hard   uint64
	soft   uint64
	groups []nonce // one for each of the entry's Groups
	// groupPlace is a place in the group log up to which no purge names one of the entry's groups.
	// It is 0 in an entry of the first release, which is true of any entry.
	groupPlace int64
	// credentials is the nonce of the credentials that the entry is private to. It is 0 for any other
	// entry, and for one that an earlier release has stored.
	credentials nonce
}

// scratch is the buffers that encode reuses. Each grows as large as a body.
type scratch struct{ record, packed []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// encode makes a value. It leaves the first scriptBytes empty.
func encode(e *store.Entry, s seal) []byte {
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	room.record = appendRecord(room.record[:0], e, s)
	room.packed = pack(room.packed, room.record)
	record := room.record
	packing := byte(packedPlain)
	if len(room.packed) < len(record)-len(record)/8 {
		record = room.packed
		packing = packedS2
	}
	lasts := uint64(max(e.Terms.Lifetime-e.Terms.InitialAge, 0).Milliseconds())
	if e.IsSignpost() {
		lasts = signpostLasts
	}
	var head [checked + 1]byte
	binary.BigEndian.PutUint64(head[scriptBytes+lastsBytes-8:], lasts)
	head[checked] = packing
	value := bytes.Join([][]byte{head[:], record}, nil) // unlike make, it does not clear the memory first
	binary.BigEndian.PutUint32(value[checked-4:], crc32.Checksum(value[checked:], castagnoli))
	return value
}

// pack compresses a record. It uses the slower and better method only for a short one, where the time does not matter.
func pack(room, record []byte) []byte {
	const shortRecord = 16 << 10
	if len(record) <= shortRecord {
		return s2.EncodeBetter(room[:cap(room)], record)
	}
	return s2.Encode(room[:cap(room)], record)
}

func appendRecord(record writer, e *store.Entry, s seal) []byte {
	var head writer
	head.number(s.hard, s.soft, uint64(e.Status))
	head.number(flag(e.MadeETag, flagMadeETag) | flag(e.Terms.Public, flagPublic) |
		flag(e.Terms.MustRevalidate, flagMustRevalidate) | flag(e.Terms.Validator, flagValidator) |
		flag(e.Prefetched, flagPrefetched))
	head.duration(e.Terms.Lifetime)
	head.duration(e.Terms.InitialAge)
	head.duration(e.Terms.StaleIfError)
	head.duration(e.Terms.StaleWhileRevalidate)
	head.text(e.ETag)
	head.fields(e.Header)
	head.fields(e.Trailer)
	head.number(uint64(len(e.Vary)))
	for _, name := range e.Vary {
		head.text(name)
	}
	head.number(uint64(len(e.Groups)))
	for i, group := range e.Groups {
		head.text(group)
		head.number(uint64(s.groups[i]))
	}
	head.number(uint64(len(e.Encodings)))
	for _, encoding := range e.Encodings {
		head.text(encoding.Name)
		head.number(uint64(len(encoding.Body)))
	}
	// The first release stops reading here. What is empty at the end is left out.
	if s.groupPlace > 0 || len(e.Asked) > 0 || s.credentials != 0 {
		head.number(uint64(s.groupPlace))
	}
	if len(e.Asked) > 0 || s.credentials != 0 {
		head.fields(e.Asked)
	}
	if s.credentials != 0 {
		head.number(uint64(s.credentials))
	}
	record.text(string(head))
	for _, encoding := range e.Encodings {
		record = append(record, encoding.Body...)
	}
	return append(record, e.Body...)
}

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

type writer []byte

func (w *writer) number(numbers ...uint64) {
	for _, n := range numbers {
		*w = binary.AppendUvarint(*w, n)
	}
}

func (w *writer) duration(d time.Duration) { w.number(uint64(d.Milliseconds())) }

func (w *writer) text(text string) {
	w.number(uint64(len(text)))
	*w = append(*w, text...)
}

func (w *writer) fields(fields store.Fields) {
	w.number(uint64(len(fields)))
	for _, field := range fields {
		w.text(field.Name)
		w.text(field.Value)
	}
}

// decode reads a whole value, whose bytes the entry goes on using. Its Stamp is Redis's time of the commit, in ms.
func decode(value []byte) (*store.Entry, seal, error) {
	if len(value) <= checked || value[0] != formatVersion ||
		binary.BigEndian.Uint32(value[checked-4:]) != crc32.Checksum(value[checked:], castagnoli) {
		return nil, seal{}, errUnreadable
	}
	record, err := unpack(value[checked], value[checked+1:])
	if err != nil {
		return nil, seal{}, errUnreadable
	}
	size, n := binary.Uvarint(record)
	if n <= 0 || size > uint64(len(record)-n) {
		return nil, seal{}, errUnreadable
	}
	head := reader{rest: string(record[n:][:size])}
	e, s := decodeRecord(&head, record[n:][size:])
	if head.failed || e.Status != 0 && (e.Status < 200 || e.Status > 599) {
		return nil, seal{}, errUnreadable
	}
	e.Stamp = binary.BigEndian.Uint64(value) << 8 >> 16
	return e, s, nil
}

func unpack(packing byte, packed []byte) ([]byte, error) {
	if packing == packedPlain {
		return packed, nil
	}
	if packing != packedS2 {
		return nil, errUnreadable
	}
	if size, err := s2.DecodedLen(packed); err != nil || size > maxRecordBytes {
		return nil, errUnreadable
	}
	return s2.Decode(nil, packed)
}

func decodeRecord(head *reader, bodies []byte) (*store.Entry, seal) {
	s := seal{hard: head.number(), soft: head.number()}
	e := &store.Entry{Status: int(head.number())}
	flags := head.number()
	e.MadeETag = flags&flagMadeETag != 0
	e.Terms.Public = flags&flagPublic != 0
	e.Terms.MustRevalidate = flags&flagMustRevalidate != 0
	e.Terms.Validator = flags&flagValidator != 0
	e.Prefetched = flags&flagPrefetched != 0
	e.Terms.Lifetime = head.duration()
	e.Terms.InitialAge = head.duration()
	e.Terms.StaleIfError = head.duration()
	e.Terms.StaleWhileRevalidate = head.duration()
	e.ETag = head.text()
	e.Header = head.fields()
	e.Trailer = head.fields()
	for range head.count() {
		e.Vary = append(e.Vary, head.text())
	}
	e.Groups, s.groups = head.groups()
	for range head.count() {
		name := head.text()
		size := head.number()
		if size > uint64(len(bodies)) {
			head.fail()
			break
		}
		e.Encodings = append(e.Encodings, store.Encoding{Name: name, Body: bodies[:size:size]})
		bodies = bodies[size:]
	}
	if head.rest != "" {
		s.groupPlace = int64(head.number())
	}
	if head.rest != "" {
		e.Asked = head.fields()
	}
	if head.rest != "" {
		s.credentials = nonce(head.number())
	}
	e.Body = bodies
	return e, s
}

// reader yields zero values once it has failed.
type reader struct {
	rest   string
	failed bool
}

func (r *reader) fail() {
	r.rest = ""
	r.failed = true
}

func (r *reader) duration() time.Duration { return time.Duration(r.number()) * time.Millisecond }

func (r *reader) number() uint64 {
	number, n := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return number
}

// count is a length in bytes or elements, neither of which can exceed what is left.
func (r *reader) count() int {
	count := r.number()
	if count > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(count)
}

func (r *reader) text() string {
	size := r.count()
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}

func (r *reader) fields() store.Fields {
	count := r.count()
	if count == 0 {
		return nil
	}
	fields := make(store.Fields, count)
	for i := range fields {
		fields[i] = store.Field{Name: r.text(), Value: r.text()}
	}
	return fields
}

func (r *reader) groups() (marks []string, nonces []nonce) {
	count := r.count()
	if count == 0 {
		return nil, nil
	}
	marks = make([]string, count)
	nonces = make([]nonce, count)
	for i := range count {
		marks[i] = r.text()
		nonces[i] = nonce(r.number())
	}
	return marks, nonces
}
