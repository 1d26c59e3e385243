package apps

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

type directus struct{ admin Session }

type fields = map[string]any

// NewDirectus is the NewApp of examples/directus.
func NewDirectus(t testing.TB, _ *rig.Example, server *rig.Server) App {
	t.Helper()
	d := &directus{}
	d.admin = SignIn(t, d, server.Client, "admin")
	return d
}

func (*directus) Reads() [][]Read {
	const (
		article = "/items/articles/%d?fields=*,author.name,category.name,tags.tags_id.name,comments.text"
		list    = "/items/articles?fields=id,title,author.name&sort=-id&limit=10"
		thread  = "/items/comments?sort=-id&limit=20&filter[article][_eq]=%d"
	)
	return [][]Read{
		numbered(Articles, article),
		numbered(Products, "/items/products/%d?fields=*,category.name"),
		each(membersArticles, func(n int) Read {
			return Read{Path: fmt.Sprintf(article, Articles+n), ForMembers: true}
		}),
		each(40, func(n int) Read { return Read{Path: fmt.Sprintf(thread, n), CommentsOf: n} }),
		numbered(Authors, "/items/authors/%d"),
		numbered(Authors, list+"&filter[author][_eq]=%d"),
		numbered(categories, list+"&filter[category][slug][_eq]=category-%d"),
		numbered(25, list+"&filter[tags][tags_id][_eq]=%d"),
		numbered(25, list+"&page=%d"),
		numbered(categories, "/items/products?sort=price,id&filter[category][_eq]=%d"),
		{
			{Path: list, NewArticles: true},
			{Path: "/items/orders?fields=note,product.name&sort=-id&limit=10", ForMembers: true, OwnOrders: true},
			{Path: "/users/me", ForMembers: true},
			{Path: "/items/categories"},
		},
	}
}

func (*directus) LogIn(user string) Call {
	body := fields{"email": user + "@example.com", "password": password, "mode": "session"}
	return Call{http.MethodPost, "/auth/login", body, nil, http.StatusOK}
}

func (*directus) SessionIn(reply *rig.Reply) Session {
	return Session{"Cookie", cookieIn(reply, "directus_session_token")}
}

func (*directus) LogOut(user Session) Call {
	return Call{http.MethodPost, "/auth/logout", fields{"mode": "session"}, user, http.StatusNoContent}
}

func (d *directus) RenameArticle(n int, title string) Call {
	return d.patch(fmt.Sprint("/items/articles/", n), fields{"title": title})
}

func (d *directus) RenameProduct(n int, name string) Call {
	return d.patch(fmt.Sprint("/items/products/", n), fields{"name": name})
}

func (d *directus) RenameAuthor(n int, name string) Call {
	return d.patch(fmt.Sprint("/items/authors/", n), fields{"name": name})
}

func (d *directus) AddArticle(title string) Call {
	body := fields{"title": title, "status": "published", "body": "New.", "author": 1, "category": 1}
	return Call{http.MethodPost, "/items/articles", body, d.admin, http.StatusOK}
}

func (*directus) AddComment(user Session, article int, text string) Call {
	return Call{http.MethodPost, "/items/comments", fields{"article": article, "text": text}, user, http.StatusOK}
}

func (*directus) AddOrder(user Session, product int, note string) Call {
	return Call{http.MethodPost, "/items/orders", fields{"product": product, "note": note}, user, http.StatusOK}
}

// AdmitMembers edits the second permission of seed.sql.
func (d *directus) AdmitMembers(admit bool) Call {
	statuses := []string{"published"}
	if admit {
		statuses = append(statuses, "members")
	}
	return d.patch("/permissions/2", fields{"permissions": fields{"status": fields{"_in": statuses}}})
}

func (d *directus) patch(path string, body fields) Call {
	return Call{http.MethodPatch, path, body, d.admin, http.StatusOK}
}
