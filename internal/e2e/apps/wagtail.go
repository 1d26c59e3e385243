package apps

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// Django takes any secret against CSRF that the cookie and the header agree on.
const csrfSecret = "00000000000000000000000000000000"

// wagtail edits by the forms of Wagtail's own admin.
type wagtail struct {
	admin Session
	pages map[string]string // ids by slug
	// The ids of two groups. No user is an editor.
	members, editors string
}

// NewWagtail is the NewApp of examples/wagtail.
func NewWagtail(t testing.TB, example *rig.Example, server *rig.Server) App {
	t.Helper()
	w := &wagtail{
		pages:   map[string]string{},
		members: example.Postgres.SQL(t, "SELECT id FROM auth_group WHERE name = 'Members'"),
		editors: example.Postgres.SQL(t, "SELECT id FROM auth_group WHERE name = 'Editors'"),
	}
	for row := range strings.SplitSeq(example.Postgres.SQL(t, "SELECT slug, id FROM wagtailcore_page"), "\n") {
		slug, id, _ := strings.Cut(row, "|")
		w.pages[slug] = id
	}
	w.admin = SignIn(t, w, server.Client, "admin")
	return w
}

func (w *wagtail) Reads() [][]Read {
	const list = "/api/v2/pages/?type=shop.ArticlePage&fields=author,category&order=-id&limit=10"
	return [][]Read{
		each(Articles, func(n int) Read { return Read{Path: fmt.Sprintf("/blog/article-%d/", n), CommentsOf: n} }),
		numbered(Products, "/products/product-%d/"),
		each(membersArticles, func(n int) Read {
			if n%2 == 1 {
				return Read{Path: w.inAPI(Articles + n), ForMembers: true}
			}
			return Read{Path: "/members/" + articleSlug(Articles+n) + "/", ForMembers: true}
		}),
		numbered(25, "/blog/?page=%d"),
		numbered(Authors, "/blog/?author=%d"),
		numbered(categories, "/blog/?category=%d"),
		numbered(12, "/products/?page=%d"),
		numbered(categories, "/products/?category=%d"),
		each(60, func(n int) Read { return Read{Path: w.inAPI(n)} }),
		numbered(categories, list+"&category=%d"),
		numbered(12, list+"&offset=%d0"),
		{
			{Path: "/blog/", NewArticles: true},
			{Path: "/account/", ForMembers: true, OwnOrders: true},
			{Path: "/"},
		},
	}
}

func (w *wagtail) inAPI(article int) string {
	return "/api/v2/pages/" + w.pages[articleSlug(article)] + "/"
}

func (*wagtail) LogIn(user string) Call {
	return submit("/_util/login/?next=/", Session{"Cookie", "csrftoken=" + csrfSecret}, http.StatusFound,
		url.Values{"username": {user}, "password": {password}})
}

func (*wagtail) SessionIn(reply *rig.Reply) Session {
	return Session{"Cookie", "csrftoken=" + csrfSecret + "; " + cookieIn(reply, "sessionid")}
}

func (*wagtail) LogOut(user Session) Call { return submit("/logout/", user, http.StatusFound, nil) }

func (w *wagtail) RenameArticle(n int, title string) Call {
	slug := articleSlug(n)
	return w.publish(w.pages[slug]+"/edit/", title, slug, w.articleFields(n))
}

func (w *wagtail) RenameProduct(n int, name string) Call {
	slug := productSlug(n)
	form := url.Values{"category": {strconv.Itoa(1 + n%categories)}, "price": {strconv.Itoa(10 + n)}}
	return w.publish(w.pages[slug]+"/edit/", name, slug, form)
}

func (w *wagtail) RenameAuthor(n int, name string) Call {
	path := fmt.Sprintf("/admin/snippets/shop/author/edit/%d/", n)
	return submit(path, w.admin, http.StatusFound, url.Values{"name": {name}})
}

func (w *wagtail) AddArticle(title string) Call {
	slug := strings.NewReplacer(" ", "-", ",", "").Replace(strings.ToLower(title))
	return w.publish("add/shop/articlepage/"+w.pages["blog"]+"/", title, slug, w.articleFields(0))
}

func (w *wagtail) AddComment(user Session, article int, text string) Call {
	form := url.Values{"article": {w.pages[articleSlug(article)]}, "text": {text}}
	return submit("/comments/", user, http.StatusCreated, form)
}

func (w *wagtail) AddOrder(user Session, product int, note string) Call {
	form := url.Values{"product": {w.pages[productSlug(product)]}, "note": {note}}
	return submit("/orders/", user, http.StatusCreated, form)
}

func (w *wagtail) AdmitMembers(admit bool) Call {
	group := w.editors
	if admit {
		group = w.members
	}
	form := url.Values{"restriction_type": {"groups"}, "groups": {group}}
	return submit("/admin/pages/"+w.pages["members"]+"/privacy/", w.admin, http.StatusOK, form)
}

// articleFields keeps what seed.py gave the nth article. The body is in the format of the admin's editor.
func (w *wagtail) articleFields(n int) url.Values {
	const body = `{"entityMap": {"0": {"type": "LINK", "mutability": "MUTABLE", "data": {"id": %s}}},
		"blocks": [{"key": "a", "type": "unstyled", "depth": 0, "text": "%sBuy it",
			"inlineStyleRanges": [], "entityRanges": [{"key": 0, "offset": %d, "length": 6}]}]}`
	text := strings.Repeat("lorem ipsum ", 60)
	return url.Values{
		"author":   {strconv.Itoa(1 + n%Authors)},
		"category": {strconv.Itoa(1 + n%categories)},
		"body":     {fmt.Sprintf(body, w.pages[productSlug(1+n%Products)], text, len(text))},
	}
}

func (w *wagtail) publish(path, title, slug string, form url.Values) Call {
	form.Set("title", title)
	form.Set("slug", slug)
	form.Set("action-publish", "action-publish")
	return submit("/admin/pages/"+path, w.admin, http.StatusFound, form)
}

func submit(path string, user Session, status int, form url.Values) Call {
	header := []string{"Content-Type", "application/x-www-form-urlencoded", "X-CSRFToken", csrfSecret}
	return Call{http.MethodPost, path, form.Encode(), slices.Concat(user, header), status}
}

func articleSlug(n int) string { return fmt.Sprint("article-", n) }

func productSlug(n int) string { return fmt.Sprint("product-", n) }
