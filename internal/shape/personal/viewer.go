package personal

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Viewer splits and joins the responses of one account, which may be none.
//
// A part's body is a run of chunks, each after its length. The shared part has
// a sort key and a row for each row. The viewer's starts with three more: the
// ETag of the shared rows that it came with, and the text before and after the array.
type Viewer struct {
	*Layout
	Account string
}

// Split returns the viewer's part, unless the shared one suffices, and then the shared part.
func (v *Viewer) Split(whole *store.Entry) ([]*store.Entry, bool) {
	document, valid := jsonpath.Document(whole.Body)
	array, ambiguous := v.rows.Find(document)
	if !valid || ambiguous || !array.IsArray() {
		return nil, false
	}
	ownRows, sharedRows, ok := v.divide(array)
	if !ok {
		return nil, false
	}
	shared := &store.Entry{
		Status: whole.Status, Body: sharedRows, ETag: reply.ETag(sharedRows), MadeETag: true,
		Vary: whole.Vary, Groups: whole.Groups, Terms: whole.Terms,
		Header: slices.DeleteFunc(slices.Clone(whole.Header), func(f store.Field) bool { return f.Name != "Content-Type" }),
	}
	if v.SharedSuffices(v.Account) {
		return []*store.Entry{shared}, true
	}
	before, after := jsonpath.Around(whole.Body, array)
	own := reply.WithBody(whole, append(appendChunks(nil, []byte(shared.ETag), before, after), ownRows...))
	// The shared rows can change while this part stays, so no date of its own may answer If-Modified-Since.
	own.Header = slices.DeleteFunc(own.Header, func(f store.Field) bool { return f.Name == "Last-Modified" || f.Name == "Date" })
	return []*store.Entry{own, shared}, true
}

// divide fails if a row is not the viewer's to see, or if merging would not give this order back.
func (v *Viewer) divide(array gjson.Result) (own, shared []byte, ok bool) {
	sorter := newSorter(v.columns)
	var lastKey []byte
	lastWasOwn := false
	for _, row := range array.ForEach {
		owner, ambiguous := v.owner.Find(row)
		key, sortable := sorter.key(row)
		isOwn, order := owner.Type != gjson.Null, bytes.Compare(lastKey, key)
		switch {
		case !owner.Exists() || ambiguous || !sortable:
			return nil, nil, false
		case isOwn && (v.Account == "" || jsonpath.Text(owner) != v.Account):
			return nil, nil, false
		case order > 0 || order == 0 && lastWasOwn && !isOwn:
			return nil, nil, false
		case isOwn:
			own = appendChunks(own, key, []byte(row.Raw))
		default:
			shared = appendChunks(shared, key, []byte(row.Raw))
		}
		lastKey, lastWasOwn = key, isOwn
	}
	return own, shared, true
}

// Join merges the parts. It fails if a shared row ties with a personal one and
// the backend has not shown which it puts first.
func (v *Viewer) Join(parts []*store.Entry) (*store.Entry, bool) {
	first, sharedPart := parts[0], parts[len(parts)-1]
	shared, own := chunks{sharedPart.Body}, chunks{}
	var cameWith, before, after []byte
	if len(parts) > 1 {
		own = chunks{first.Body}
		cameWith, before, after = own.next(), own.next(), own.next()
	}
	body := append(append(make([]byte, 0, len(shared.rest)+len(own.rest)+len(before)+len(after)+2), before...), '[')
	start := len(body)
	for len(shared.rest)+len(own.rest) > 0 {
		from := &shared
		if len(shared.rest) == 0 {
			from = &own
		} else if len(own.rest) > 0 {
			order := bytes.Compare(own.peek(), shared.peek())
			if order == 0 && string(cameWith) != sharedPart.ETag {
				return nil, false
			}
			if order < 0 {
				from = &own
			}
		}
		if len(body) > start {
			body = append(body, ',')
		}
		from.next()
		body = append(body, from.next()...)
	}
	body = append(append(body, ']'), after...)
	return reply.WithTaggedBody(first, body, v.tags.of([2]string{first.ETag, sharedPart.ETag}, body)), true
}

func appendChunks(dst []byte, parts ...[]byte) []byte {
	for _, part := range parts {
		dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...)
	}
	return dst
}

type chunks struct{ rest []byte }

func (c chunks) peek() []byte { return c.next() }

func (c *chunks) next() (chunk []byte) {
	size, n := binary.Uvarint(c.rest)
	if n <= 0 || size > uint64(len(c.rest)-n) {
		c.rest = nil
		return nil
	}
	chunk, c.rest = c.rest[n:][:size], c.rest[n:][size:]
	return chunk
}
