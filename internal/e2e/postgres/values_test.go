package postgres

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestValuesMatchAsPostgresMatchesThem(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, `CREATE EXTENSION citext; CREATE DOMAIN handle AS citext;
		CREATE TABLE posts (author handle, uid uuid, tags citext[], shelves int[], labels jsonb);
		ALTER TABLE posts REPLICA IDENTITY FULL; CREATE PUBLICATION redis_cache FOR ALL TABLES`)
	const directive = `ttl 1h
		purge_on table *
		route /authors/:name {
			purge_on table posts name={row.author}
		}
		route /posts/:uid {
			purge_on table posts uid={row.uid}
		}
		route /tags/:tag {
			purge_on table posts tag={row.tags}
		}
		route /shelves/:shelf {
			param shelf as=int
			purge_on table posts shelf={row.shelves}
		}
		route /labels/:label {
			purge_on table posts label={row.labels}
		}`
	site := rig.Site{Options: db.Option() + " {\nmax_lag 30s\n}", Directive: directive}.Using(t, nil)
	runStatementsOn(site, db)
	node := rig.StartNode(t, site)

	const author, post = "/authors/%C3%89VA", "/posts/A0EEBC99-9c0b-4ef8-bb6d-6bb9bd380a11"
	targets := []string{
		author, post, "/tags/JAM", "/shelves/2", "/labels/new",
		"/authors/bo", "/posts/a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12", "/tags/bread", "/shelves/3", "/labels/old",
	}
	for _, step := range []struct {
		statement string
		want      []string
	}{
		{"INSERT INTO posts VALUES ('Éva', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{}', '{}', '[]')", targets[:2]},
		{`UPDATE posts SET tags = '{tea,Jam}', shelves = '{1,2}', labels = '["hot", "new"]'`, targets[:5]},
		{"DELETE FROM posts", targets[:5]},
	} {
		rig.WantSame(t, step.statement, purgedBy(t, node, targets, write(t, node, step.statement)), step.want)
	}
}
