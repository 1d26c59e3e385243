package jwt

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// check is a test that a token can fail.
type check uint8

const (
	checkForm check = iota
	checkCount
	checkKey
	checkSignature
	checkIssuer
	checkAudience
	checkDates
	checkStart
	checkExpiry

	checks
)

var checkNames = [checks]string{"form", "count", "key", "signature", "issuer", "audience", "dates", "nbf", "exp"}

// fault says why a token is not taken. Its text quotes claims only from a well-signed token, so a stranger
// cannot write to the log.
type fault struct {
	check check
	text  string
}

var (
	malformed = &fault{checkForm, "it is no signed JWT with a JSON object of claims"}
	several   = &fault{checkCount, "the request has two tokens, or one of over 32 KiB"}
	noKey     = &fault{checkKey, "no key with its kid has come from the jwks URL"}
	undated   = &fault{checkDates, "it has no exp, or an exp or nbf that is no number"}
	early     = &fault{checkStart, "it is before its nbf: compare this machine's clock with the issuer's"}
	expired   = &fault{checkExpiry, "it is past its exp"}
)

// badSignature is given an algorithm of allAlgorithms, since any other makes a token malformed.
func badSignature(algorithm string) *fault {
	return &fault{checkSignature, fmt.Sprintf("no key of the jwt block verifies its %s signature", algorithm)}
}

func wrongClaim(failed check, name string, claim keys.Value, wanted string) *fault {
	has := "no " + name
	if claim.JSON != "" {
		has = fmt.Sprintf("the %s %.200s", name, claim.JSON)
	}
	return &fault{failed, fmt.Sprintf("it has %s, and the %s line says %q", has, checkNames[failed], wanted)}
}

// Refusal is one reason for which a directive has not taken tokens.
type Refusal struct {
	Check string `json:"check"`
	Count uint64 `json:"count"`
	// Latest says how the latest such token failed.
	Latest string `json:"latest"`
}

type refusals [checks]struct {
	count  atomic.Uint64
	latest atomic.Pointer[fault]
}

// note counts a fault, and logs the first of each check.
func (r *refusals) note(f *fault, logger *zap.Logger) {
	failed := &r[f.check]
	failed.latest.Store(f)
	if failed.count.Add(1) == 1 {
		logger.Warn("a token was not taken, so its reads bypass the cache: "+f.text,
			zap.String("check", checkNames[f.check]))
	}
}

// Refusals lists why tokens were not taken since the config was loaded.
func (v *Verifier) Refusals() (list []Refusal) {
	for i := range v.refusals {
		if count := v.refusals[i].count.Load(); count > 0 {
			list = append(list, Refusal{Check: checkNames[i], Count: count, Latest: v.refusals[i].latest.Load().text})
		}
	}
	return list
}

// Fault says why a bad token is not taken. It is empty for any other.
func (t Token) Fault() string { return cmp.Or(t.fault, new(fault)).text }
