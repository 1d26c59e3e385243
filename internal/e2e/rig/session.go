package rig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// SessionCookie is the Cookie header with which a browser presents an express-session id.
func SessionCookie(name, id, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(id))
	return name + "=" + url.QueryEscape("s:"+id+"."+base64.RawStdEncoding.EncodeToString(mac.Sum(nil)))
}

// StoreSession writes a session's record at a key for an hour, as connect-redis does.
func StoreSession(t testing.TB, client redis.UniversalClient, key, record string) {
	t.Helper()
	Must(t, client.Set(t.Context(), key, record, time.Hour).Err())
}
