package headerhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestTheHookSeesTheFinalStatusOnceAndBeforeTheClient(t *testing.T) {
	for name, test := range map[string]struct {
		respond func(http.ResponseWriter) error
		want    int
	}{
		"a header and a body": {func(w http.ResponseWriter) error {
			w.WriteHeader(http.StatusFound)
			_, err := w.Write([]byte("moved"))
			return err
		}, http.StatusFound},
		"a copied body": {func(w http.ResponseWriter) error {
			_, err := w.(io.ReaderFrom).ReadFrom(strings.NewReader("body"))
			return err
		}, http.StatusOK},
		"a flush":       {func(w http.ResponseWriter) error { return http.NewResponseController(w).Flush() }, 200},
		"nothing":       {func(http.ResponseWriter) error { return nil }, 200},
		"Caddy's error": {func(http.ResponseWriter) error { return caddyhttp.Error(401, nil) }, 401},
		"another error": {func(http.ResponseWriter) error { return errors.New("broken") }, 500},
	} {
		client := httptest.NewRecorder()
		var seen []int
		_ = Run(client, test.respond, func(status int) {
			seen = append(seen, status)
			client.Header().Set("Hooked", "yes")
		})
		if !slices.Equal(seen, []int{test.want}) || client.Result().Header.Get("Hooked") == "" {
			t.Errorf("%s: the hook saw %v, and the client got %v", name, seen, client.Result().Header)
		}
	}
}
