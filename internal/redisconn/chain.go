package redisconn

import (
	_ "embed"
	"strings"

	"github.com/redis/go-redis/v9"
)

// maxChainedWords bounds the keys and arguments of a chain, and so the time for which it keeps Redis from other work.
const maxChainedWords = 200

//go:embed chain.lua
var chainSource string

// Chain is several scripts in one, for calls that must run in their order. A pipeline cannot promise that: a call whose
// script Redis has not loaded is repeated after the others.
type Chain struct {
	script *redis.Script
	places map[string]int // of the scripts in the chain, by their hashes
}

// NewChain joins the sources of scripts. None of them may return nil.
func NewChain(sources ...string) *Chain {
	chain := &Chain{places: map[string]int{}}
	var joined strings.Builder
	joined.WriteString("local scripts = {\n")
	for i, source := range sources {
		chain.places[redis.NewScript(source).Hash()] = i + 1
		joined.WriteString("function(KEYS, ARGV)\n" + source + "end,\n")
	}
	chain.script = redis.NewScript(joined.String() + "}\n" + chainSource)
	return chain
}

// SendChained runs calls of the chain's scripts as one script. Redis stops at the first that fails.
//
// If it reports false, the caller must send the calls in another way: they are too long, their keys may lie on
// several servers, or Redis has refused one of them.
func (c *Conn) SendChained(kind Kind, chain *Chain, calls []*Call) (sent bool, _ error) {
	words := 0
	for _, call := range calls {
		words += len(call.keys) + len(call.args)
	}
	if words > maxChainedWords || c.mode == Cluster || c.hasSlots.Load() {
		return false, nil
	}
	joined := Script(chain.script, nil, make([]any, 0, words+3*len(calls))...)
	for _, call := range calls {
		joined.keys = append(joined.keys, call.keys...)
		joined.args = append(joined.args, chain.places[call.script.Hash()], len(call.keys), len(call.args))
		joined.args = append(joined.args, call.args...)
	}
	err := c.Send(Request{Kind: kind, Calls: []*Call{joined}})
	if err != nil {
		if redis.HasErrorPrefix(err, "CROSSSLOT") {
			c.hasSlots.Store(true)
		}
		if Refused(err) {
			return false, nil
		}
		return true, err
	}
	replies, err := joined.Slice()
	for i, reply := range replies {
		calls[i].Cmd = redis.NewCmdResult(reply, nil)
	}
	return true, err
}
