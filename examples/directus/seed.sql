-- A blog and a shop, with eight members. Directus takes the tables and their foreign keys as it finds them.

CREATE TABLE authors (id serial PRIMARY KEY, name varchar(255), bio text);
CREATE TABLE categories (id serial PRIMARY KEY, name varchar(255), slug varchar(255));
CREATE TABLE tags (id serial PRIMARY KEY, name varchar(255));
CREATE TABLE articles (
  id serial PRIMARY KEY, title varchar(255), status varchar(255), body text,
  author int REFERENCES authors, category int REFERENCES categories
);
CREATE TABLE articles_tags (
  id serial PRIMARY KEY, articles_id int REFERENCES articles ON DELETE CASCADE, tags_id int REFERENCES tags
);
CREATE TABLE comments (id serial PRIMARY KEY, article int REFERENCES articles ON DELETE CASCADE, text text, owner uuid);
CREATE TABLE products (id serial PRIMARY KEY, name varchar(255), price int, category int REFERENCES categories);
CREATE TABLE orders (id serial PRIMARY KEY, product int REFERENCES products, note text, owner uuid);

INSERT INTO directus_collections (collection)
SELECT unnest('{authors, categories, tags, articles, articles_tags, comments, products, orders}'::text[]);
INSERT INTO directus_fields (collection, field, special)
VALUES ('articles', 'comments', 'o2m'), ('articles', 'tags', 'm2m');
INSERT INTO directus_relations (many_collection, many_field, one_collection, one_field, junction_field) VALUES
  ('comments', 'article', 'articles', 'comments', NULL),
  ('articles_tags', 'articles_id', 'articles', 'tags', 'tags_id'),
  ('articles_tags', 'tags_id', 'tags', NULL, 'articles_id');

-- Anybody reads what is published. A member also reads the members' articles, and has orders.
\set public '''abf8a154-5b1c-4a46-ac9c-7300570f4f17''::uuid'
\set members '''00000000-0000-4000-8000-100000000000''::uuid'
INSERT INTO directus_roles (id, name) VALUES (:members, 'Members');
INSERT INTO directus_policies (id, name) VALUES (:members, 'Members');
INSERT INTO directus_access (id, role, policy) VALUES (:members, :members, :members);
INSERT INTO directus_permissions (policy, collection, action, fields, permissions, presets) VALUES
  (:public, 'articles', 'read', '*', '{"status": {"_eq": "published"}}', NULL),
  (:members, 'articles', 'read', '*', '{"status": {"_in": ["published", "members"]}}', NULL),
  (:members, 'orders', 'read', '*', '{"owner": {"_eq": "$CURRENT_USER"}}', NULL),
  (:members, 'orders', 'create', '*', NULL, '{"owner": "$CURRENT_USER"}'),
  (:members, 'comments', 'create', '*', NULL, '{"owner": "$CURRENT_USER"}'),
  (:members, 'directus_users', 'read', 'id,email,first_name', '{"id": {"_eq": "$CURRENT_USER"}}', NULL);
INSERT INTO directus_permissions (policy, collection, action, fields)
SELECT policy, collection, 'read', '*'
FROM unnest(ARRAY[:public, :members]) AS policy,
  unnest('{authors, categories, tags, articles_tags, comments, products}'::text[]) AS collection;

-- The members user1 to user8 have the admin's password.
CREATE FUNCTION pg_temp.member(n int) RETURNS uuid RETURN ('00000000-0000-4000-8000-00000000000' || n)::uuid;
INSERT INTO directus_users (id, first_name, email, password, token, role)
SELECT pg_temp.member(n), 'user' || n, 'user' || n || '@example.com', password, 'token-of-user' || n, :members
FROM generate_series(1, 8) AS n, directus_users;

INSERT INTO authors (name, bio) SELECT 'Author ' || n, 'Writes here.' FROM generate_series(1, 30) AS n;
INSERT INTO categories (name, slug) SELECT 'Category ' || n, 'category-' || n FROM generate_series(1, 12) AS n;
INSERT INTO tags (name) SELECT 'Tag ' || n FROM generate_series(1, 25) AS n;
INSERT INTO articles (title, status, body, author, category)
SELECT 'Article ' || n, CASE WHEN n > 250 THEN 'members' ELSE 'published' END, repeat('lorem ipsum ', 60),
  1 + n % 30, 1 + n % 12
FROM generate_series(1, 270) AS n;
INSERT INTO articles_tags (articles_id, tags_id) SELECT 1 + n % 270, 1 + n % 25 FROM generate_series(1, 540) AS n;
INSERT INTO comments (article, text, owner)
SELECT 1 + n % 250, 'Well said.', pg_temp.member(1 + n % 8) FROM generate_series(1, 600) AS n;
INSERT INTO products (name, price, category)
SELECT 'Product ' || n, 10 + n, 1 + n % 12 FROM generate_series(1, 120) AS n;
INSERT INTO orders (product, note, owner)
SELECT n, 'As a gift.', pg_temp.member(1 + n % 8) FROM generate_series(1, 80) AS n;
ANALYZE authors, categories, tags, articles, articles_tags, comments, products, orders, directus_users;
