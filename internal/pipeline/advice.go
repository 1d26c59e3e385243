package pipeline

import (
	"net/http"
	"regexp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// maxInspectedBody bounds the body of a write that is read only to give advice.
const maxInspectedBody = 32 << 10

// graphQLPath finds the writes whose bodies are worth a look. Any other write streams to the backend unread.
var graphQLPath = regexp.MustCompile(`(?i)graphql|gql|/(graph|query)/?$`)

// lookForGraphQL finds out whether a write that no route takes is a GraphQL request.
func (x *exchange) lookForGraphQL() {
	isSmall := x.r.ContentLength > 0 && x.r.ContentLength <= maxInspectedBody
	if x.route == nil && x.r.Method == http.MethodPost && isSmall && graphQLPath.MatchString(x.request.HTTP.URL.Path) {
		x.load(keys.FromBody, x.MaxBody)
		x.operation = graphql.Classify(x.r, x.request.Body())
	}
}

// noteWrite tells status of a write that has ended, and was not refused.
func (x *exchange) noteWrite(name string, header http.Header, outcome writeOutcome) {
	advice := x.node.Telemetry.Advice
	advice.WriteEnded(name)
	if x.route == nil && x.operation == graphql.Query && outcome == committed {
		advice.QueryCountedAsWrite(name)
	}
	// A GraphQL endpoint has a logout among the mutations that share its path.
	if x.operation != graphql.None || keys.ClearsCookie(header, x.node.Now()) {
		advice.MayLogOut(name)
	}
}
