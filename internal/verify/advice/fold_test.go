package advice_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

func TestFoldedNameKeepsWords(t *testing.T) {
	for _, path := range []string{
		"/", "/tracking", "/socket.io/", "/api/v1/repos", "/v2beta1/oauth2/token", "/graphql", "/xmlrpc.php",
		"/homework/add_homework", "/getUserByID", "/.well-known/acme-challenge", "/_bulk", "/recommendations",
		"/contracts/projects/branches/attachments/subscriptions", "/a//b/../c",
	} {
		if got := advice.FoldedName("POST", path); got != "POST "+path {
			t.Errorf("%s became %s", path, got)
		}
	}
}

func TestFoldedNameFoldsIDsSecretsAndUsersText(t *testing.T) {
	for _, segment := range []string{
		"7", "1007", "item-7", "u42", "550e8400-e29b-41d4-a716-446655440000", "deadbeefcafe", "xKqPzRtW", "ABCDEF",
		"qzkxvbnm", "correcthorsebatterystaple", "a-very-long-slug-of-a-title-that-somebody-typed", "ann@example.com",
		"eyJhbGciOiJIUzI1NiJ9.e30.abc", "a%20b", "a b", "{env.HOME}", "\x1b[2J", "a\nb", `"`, ":name", "*", "é",
		"\xff", "a;jsessionid=b",
	} {
		if got := advice.FoldedName("put", "/a/"+segment+"/b"); got != "PUT /a/:id/b" {
			t.Errorf("%q became %q", segment, got)
		}
	}
}

func TestFoldedNameBoundsPathsAndMethods(t *testing.T) {
	want := "OTHER " + strings.Repeat("/a", 12) + "/*"
	if got := advice.FoldedName("X9$TOKEN", strings.Repeat("/a", 5000)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestRandomTokensAreNoNames(t *testing.T) {
	const lower = "abcdefghijklmnopqrstuvwxyz"
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{"0123456789abcdef", lower, lower + strings.ToUpper(lower) + "0123456789-_"} {
		kept := 0
		for range 2000 {
			token := make([]byte, 22)
			for i := range token {
				token[i] = alphabet[random.IntN(len(alphabet))]
			}
			if advice.IsName(string(token)) {
				kept++
			}
		}
		if kept > 20 {
			t.Errorf("%d of 2000 tokens of %s pass for names", kept, alphabet)
		}
	}
}

func FuzzFoldedNameIsShortAndPlain(f *testing.F) {
	f.Add("POST", "/tracking/1007")
	f.Add("p\x00", "no-slash/{a}\r\n/ſ")
	plain := regexp.MustCompile(`^[A-Z0-9._-]{1,16} (/([\w.-]{0,32}|:id|\*)){1,13}$`)
	f.Fuzz(func(t *testing.T, method, path string) {
		if name := advice.FoldedName(method, path); !plain.MatchString(name) {
			t.Errorf("got %q", name)
		}
	})
}
