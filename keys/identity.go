package keys

import (
	"slices"
	"strings"
)

var (
	// secretWords count anywhere in a header's name.
	secretWords = []string{"auth", "token", "session", "jwt", "api-key", "api_key", "apikey"}
	// identityWords count as whole words of it.
	identityWords = []string{
		"user", "userid", "username", "tenant", "tenantid", "account", "accountid", "consumer", "consumerid",
		"email", "principal", "subscriptionkey", "sudo",
	}
	// settingWords after one of those name what many users have in common, as in X-User-Language.
	settingWords = []string{
		"agent", "platform", "language", "lang", "locale", "timezone", "time", "tz", "country", "region", "currency",
		"theme",
	}
)

// isCommon spares the headers of each browser the search for words. Sec-Fetch-User says only that a person clicked.
func isCommon(name string) bool {
	switch name {
	case "Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Length",
		"Content-Type", "If-None-Match", "Origin", "Referer", "Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site",
		"Sec-Fetch-User", "User-Agent", "X-Forwarded-For":
		return true
	}
	return false
}

func namesASecret(name string) bool {
	lower := strings.ToLower(name)
	return strings.HasSuffix(lower, "-user") ||
		slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(lower, word) })
}

// namesAnIdentity knows the headers in which gateways and clients say for whom a request is made.
func namesAnIdentity(name string) bool {
	for name != "" {
		var word string
		word, name = nextWord(name)
		next, _ := nextWord(name)
		if isOneOf(word, identityWords) && !isOneOf(next, settingWords) {
			return true
		}
		if strings.EqualFold(word, "subscription") && strings.EqualFold(next, "key") {
			return true
		}
	}
	return false
}

func isOneOf(word string, words []string) bool {
	return slices.ContainsFunc(words, func(known string) bool { return strings.EqualFold(word, known) })
}

func nextWord(name string) (word, rest string) {
	end := strings.IndexAny(name, "-_.")
	if end < 0 {
		return name, ""
	}
	return name[:end], name[end+1:]
}
