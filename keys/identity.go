package keys

import (
	"slices"
	"strings"
)

var (
	// sessionWords count anywhere in the name of a request's or a response's header.
	sessionWords = []string{"token", "session", "jwt", "secret"}
	// secretWords count anywhere in the name of a request's header.
	secretWords = append([]string{"auth", "password", "api-key", "api_key", "apikey"}, sessionWords...)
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

// NamesASession reports whether a response header is one in which backends hand out a session.
func NamesASession(name string) bool {
	return name == "Authorization" || containsAny(strings.ToLower(name), sessionWords)
}

func namesASecret(lower string) bool {
	return containsAny(lower, secretWords) || strings.HasSuffix(lower, "-user") || endsInKey(lower)
}

func endsInKey(lower string) bool {
	return strings.HasSuffix(lower, "-key") || strings.HasSuffix(lower, "_key")
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// namesAnIdentity knows the headers in which gateways and clients say for whom a request is made.
func namesAnIdentity(lower string) bool {
	for word, rest := nextWord(lower); word != "" || rest != ""; {
		next, afterNext := nextWord(rest)
		if slices.Contains(identityWords, word) && !slices.Contains(settingWords, next) {
			return true
		}
		if word == "subscription" && next == "key" {
			return true
		}
		word, rest = next, afterNext
	}
	return false
}

func nextWord(name string) (word, rest string) {
	for i := range len(name) {
		if c := name[i]; c == '-' || c == '_' || c == '.' {
			return name[:i], name[i+1:]
		}
	}
	return name, ""
}
