package personal

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// forEverybody are the fields that stay with the shared part, which is all that a guest
// gets: what the body is, and what protects it. Any other may be about the viewer.
var forEverybody = keys.Globs{
	"content-type", "content-language", "content-disposition", "preference-applied",
	"cache-control", "cdn-cache-control", "surrogate-control", "pragma", "vary",
	"access-control-*", "cross-origin-*", "origin-agent-cluster", "timing-allow-origin",
	"content-security-policy*", "permissions-policy", "feature-policy", "referrer-policy",
	"strict-transport-security", "expect-ct", "x-content-type-options", "x-frame-options", "x-xss-protection",
	"x-dns-prefetch-control", "x-download-options", "x-permitted-cross-domain-policies", "x-robots-tag",
}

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
	shared := reply.WithBody(whole, sharedRows)
	shared.Trailer = nil
	shared.Header = slices.DeleteFunc(shared.Header, func(f store.Field) bool {
		return !forEverybody.Match(strings.ToLower(f.Name))
	})
	if v.SharedSuffices(v.Account) {
		return []*store.Entry{shared}, true
	}
	part := ownPart{cameWith: []byte(shared.ETag), rows: chunks{ownRows}}
	part.before, part.after = jsonpath.Around(whole.Body, array)
	own := reply.WithBody(whole, part.encode())
	// The shared rows can change while this part stays, so no date of its own may answer If-Modified-Since.
	own.Header = reply.Undated(own.Header)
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
		isOwn := owner.Type != gjson.Null
		order := bytes.Compare(lastKey, key)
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
		lastKey = key
		lastWasOwn = isOwn
	}
	return own, shared, true
}

// Join merges the parts. Unless they came in one response, it fails if either is
// in doubt, or if a shared row ties with a personal one.
func (v *Viewer) Join(parts []*store.Entry) (*store.Entry, bool) {
	name := parts[0].ETag + parts[len(parts)-1].ETag
	m, found := latelyMerged.GetIfPresent(name)
	if !found {
		body, ok := joinBodies(parts)
		if !ok {
			return nil, false
		}
		m = &merged{body: body, etag: reply.ETag(body)}
		latelyMerged.Set(name, m)
	}
	return reply.WithTaggedBody(parts[0], m.body, m.etag), true
}

func joinBodies(parts []*store.Entry) (body []byte, ok bool) {
	shared := parts[len(parts)-1]
	var own ownPart
	if len(parts) > 1 {
		own = parseOwnPart(parts[0].Body)
	}
	rowsTag, sharedInDoubt := strings.CutPrefix(shared.ETag, inDoubt)
	rowsTag, seenByGuest := strings.CutSuffix(rowsTag, guestAgrees)
	cameTogether := string(own.cameWith) == rowsTag || len(parts) == 1 && seenByGuest
	if !cameTogether && (sharedInDoubt || len(own.doubt) > 0) {
		return nil, false
	}
	return merge(own, chunks{shared.Body}, cameTogether)
}

// merge puts a shared row first in a tie, which is known to be right only for rows that came together.
func merge(own ownPart, shared chunks, cameTogether bool) (body []byte, ok bool) {
	body = make([]byte, 0, len(own.before)+len(own.rows.rest)+len(shared.rest)+len(own.after)+len("[]"))
	body = append(body, own.before...)
	body = append(body, '[')
	start := len(body)
	for !own.rows.empty() || !shared.empty() {
		ownIsNext := shared.empty()
		if !own.rows.empty() && !shared.empty() {
			order := bytes.Compare(own.rows.peek(), shared.peek())
			if order == 0 && !cameTogether {
				return nil, false
			}
			ownIsNext = order < 0
		}
		if len(body) > start {
			body = append(body, ',')
		}
		if ownIsNext {
			body = append(body, own.rows.nextRow()...)
		} else {
			body = append(body, shared.nextRow()...)
		}
	}
	body = append(body, ']')
	return append(body, own.after...), true
}
