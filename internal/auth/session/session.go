package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/memcache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Sessions is a compiled Config.
type Sessions struct {
	Cookie    string
	Prefix    string
	DestroyOn []*invalidate.Trigger

	secrets   [][]byte
	index     *keys.Template
	params    keys.Params
	listsKeys bool // it writes a session into an index with its prefix

	conn   *redisconn.Conn
	joined memcache.Cache[string, joining] // by session id
	pruner *pruner
}

// Start gives the Redis that holds the sessions, and the owner of the work that outlives a request.
func (s *Sessions) Start(conn *redisconn.Conn, owner *background.Group) {
	s.conn = conn
	s.joined = memcache.ByName(maxRemembered, memcache.One[string, joining])
	s.pruner = &pruner{sessions: s, owner: owner}
}

// ID returns the id in a request's cookie: Present only if one of the secrets signed it.
func (s *Sessions) ID(header http.Header) keys.Value {
	cookie := keys.Cookie(header, s.Cookie)
	if cookie.State != keys.Present {
		return cookie
	}
	return keys.Text(s.unsign(cookie.Text))
}

// Issued returns the id of the session that a response sets, if it does.
func (s *Sessions) Issued(header http.Header) (id string) {
	for _, line := range header["Set-Cookie"] {
		if cookie, err := http.ParseSetCookie(line); err == nil && cookie.Name == s.Cookie {
			id = s.unsign(cookie.Value)
		}
	}
	return id
}

// unsign reads "s:ID.SIGNATURE" as the cookie-signature package does.
func (s *Sessions) unsign(cookie string) string {
	plain, err := url.PathUnescape(strings.Trim(cookie, `"`))
	signed, marked := strings.CutPrefix(plain, "s:")
	dot := strings.LastIndexByte(signed, '.')
	if err != nil || !marked || dot < 0 {
		return ""
	}
	id := signed[:dot]
	signature := signed[dot+1:]
	for _, secret := range s.secrets {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(id))
		expected := base64.RawStdEncoding.AppendEncode(nil, mac.Sum(nil))
		if hmac.Equal(expected, []byte(signature)) {
			return id
		}
	}
	return ""
}

// Read returns a session's record: nil if there is none, and unknown if it cannot be read.
//
// Only the key's TTL ends a session. connect-redis extends that without
// rewriting the record, so the date inside it may be long past.
func (s *Sessions) Read(id string) *keys.Document {
	record, err := s.read(id, nil)
	if redisconn.Refused(err) {
		s.warnUnreadable(err)
	}
	return record
}

func (s *Sessions) warnUnreadable(err error) {
	s.conn.Report.Quiet().Warn("a session record is not a JSON object that can be read: "+
		"check the session prefix and the backend's serializer", zap.Error(err))
}

func (s *Sessions) read(id string, also []redisconn.Shared) (*keys.Document, error) {
	call := redisconn.Command("get", s.Prefix+id)
	request := redisconn.Request{Kind: redisconn.Read, Calls: []*redisconn.Call{call}, Shared: also}
	if err := s.conn.Send(request); err != nil {
		return keys.UnknownDocument(), err
	}
	if errors.Is(call.Err(), redis.Nil) {
		return nil, nil
	}
	record := parseRecord(call)
	if !record.IsObject() {
		s.warnUnreadable(nil)
	}
	return record, nil
}

func parseRecord(call *redisconn.Call) *keys.Document {
	text, _ := call.Text()
	if record := keys.JSONDocument([]byte(text)); record.IsObject() {
		return record
	}
	return keys.UnknownDocument()
}
