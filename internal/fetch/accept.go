package fetch

import (
	"strconv"
	"strings"
)

// How closely a media range names a type. A range with parameters is closer than the same one without.
const (
	noMatch = iota
	anyType
	anySubtype
	sameType
	sameParameters
)

// admits reports whether an Accept field lets a client have a type: the closest
// range decides (RFC 9110 section 12.5.1). It runs on each hit, and so allocates nothing.
func admits(accept, contentType string) bool {
	closest := noMatch
	admitted := false
	for mediaRange := range strings.SplitSeq(accept, ",") {
		closeness, weight := matchRange(mediaRange, contentType)
		if closeness > closest {
			closest = closeness
			admitted = weight > 0
		}
	}
	return admitted
}

func matchRange(mediaRange, contentType string) (closeness int, weight float64) {
	asked, askedParameters, _ := strings.Cut(mediaRange, ";")
	given, givenParameters, _ := strings.Cut(contentType, ";")
	closeness = matchType(strings.TrimSpace(asked), strings.TrimSpace(given))
	if closeness == noMatch {
		return noMatch, 0
	}
	weight = 1
	for parameter := range strings.SplitSeq(askedParameters, ";") {
		name, value := cutParameter(parameter)
		actual, found := parameterOf(givenParameters, name)
		switch {
		case name == "":
		case strings.EqualFold(name, "q"):
			weight, _ = strconv.ParseFloat(value, 64) // a malformed weight counts as 0
		case !found && strings.EqualFold(name, "charset"): // JSON has no charset, yet clients ask for one
		case !strings.EqualFold(actual, value):
			return noMatch, 0
		case closeness == sameType:
			closeness = sameParameters
		}
	}
	return closeness, weight
}

func matchType(asked, given string) int {
	askedType, askedSubtype, _ := strings.Cut(asked, "/")
	givenType, _, _ := strings.Cut(given, "/")
	switch {
	case strings.EqualFold(asked, given):
		return sameType
	case askedSubtype == "*" && strings.EqualFold(askedType, givenType):
		return anySubtype
	case asked == "*/*" || asked == "*":
		return anyType
	}
	return noMatch
}

func parameterOf(parameters, name string) (value string, found bool) {
	for parameter := range strings.SplitSeq(parameters, ";") {
		if other, value := cutParameter(parameter); strings.EqualFold(other, name) {
			return value, true
		}
	}
	return "", false
}

func cutParameter(parameter string) (name, value string) {
	name, value, _ = strings.Cut(parameter, "=")
	return strings.TrimSpace(name), strings.Trim(value, " \t\"")
}
