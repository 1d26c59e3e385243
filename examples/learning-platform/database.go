package main

import (
	"maps"
	"slices"
)

type (
	record   map[string]any
	table    map[string]record
	database map[string]table
)

func seed() database {
	return database{
		"users": {
			"u1": {"userId": "u1", "loginId": "first", "name": "First user", "email": "first@example.com"},
			"u2": {"userId": "u2", "loginId": "second", "name": "Second user", "email": "second@example.com"},
		},
		"courses":  {"u1": {}, "u2": {}},
		"skills":   {"u1": {}, "u2": {}},
		"roles":    {"learner": {"id": "learner"}, "mentor": {"id": "mentor"}},
		"orgs":     {"o1": {"organisationId": "o1", "name": "Evening school"}},
		"pages":    {"p1": {"id": "p1", "name": "Home"}},
		"sections": {"s1": {"id": "s1", "name": "Latest courses"}},
		"batches":  {"b1": {"id": "b1", "name": "Spring", "completed": 40}},
		"settings": {"theme": {"field": "theme", "value": "light"}},
		"notes":    {"n1": {"id": "n1", "note": "Revise chapter 2"}},
		"issuers": {
			"i1": {"id": "i1", "name": "Maths board", "status": "active"},
			"i2": {"id": "i2", "name": "Latin board", "status": "retired"},
		},
	}
}

func (db database) publicOperations() map[string]operation {
	return map[string]operation{
		"POST /v1/org/read":                   db["orgs"].read("organisationId"),
		"GET /v1/system/settings/get/{field}": db["settings"].read("field"),
		"GET /v1/issuer/list":                 db["issuers"].list("issuers"),
	}
}

func (db database) privateOperations() map[string]operation {
	return map[string]operation{
		"GET /v1/user/read/{userId}":             db.readUser,
		"GET /v2/user/read/{userId}":             db.readUser,
		"POST /v1/user/getuser":                  db.findUser,
		"PATCH /v1/user/update":                  db["users"].update("userId"),
		"GET /v1/user/course/list/{userId}":      db["courses"].read("userId"),
		"POST /v1/user/course/enroll":            db["courses"].add("userId", "courseId"),
		"POST /v1/user/skill/read":               db["skills"].read("userId"),
		"POST /v1/user/skill/add":                db["skills"].add("userId", "skill"),
		"GET /v1/role/read":                      db["roles"].list("roles"),
		"PATCH /v1/org/update":                   db["orgs"].update("organisationId"),
		"GET /v1/page/read/{id}":                 db["pages"].read("id"),
		"PATCH /v1/page/update":                  db["pages"].update("id"),
		"GET /v1/page/section/list":              db["sections"].list("sections"),
		"GET /v1/page/section/read/{id}":         db["sections"].read("id"),
		"PATCH /v1/page/section/update":          db["sections"].update("id"),
		"GET /v1/course/batch/read/{id}":         db["batches"].read("id"),
		"PATCH /v1/course/batch/update":          db["batches"].update("id"),
		"GET /v2/dashboard/progress/course/{id}": db["batches"].read("id"),
		"POST /v1/system/settings/set":           db["settings"].update("field"),
		"GET /v1/note/read/{id}":                 db["notes"].read("id"),
		"PATCH /v1/note/update/{id}":             db["notes"].update("id"),
		"DELETE /v1/note/delete/{id}":            db["notes"].remove("id"),
	}
}

func (db database) readUser(c call) record {
	return visibleTo(c.caller, db["users"][c.value("userId")])
}

func (db database) findUser(c call) record {
	for _, user := range db["users"] {
		if user["loginId"] == c.value("loginId") {
			return visibleTo(c.caller, user)
		}
	}
	return nil
}

// visibleTo hides a user's email from everybody else.
func visibleTo(caller string, user record) record {
	if user["userId"] != caller {
		user = maps.Clone(user)
		delete(user, "email")
	}
	return user
}

func (t table) read(id string) operation {
	return func(c call) record { return t[c.value(id)] }
}

func (t table) list(name string) operation {
	return func(call) record {
		var rows []record
		for _, id := range slices.Sorted(maps.Keys(t)) {
			rows = append(rows, t[id])
		}
		return record{name: rows}
	}
}

func (t table) update(id string) operation {
	return t.change(id, func(c call, row record) { maps.Copy(row, c.fields) })
}

func (t table) add(id, member string) operation {
	return t.change(id, func(c call, row record) { row[c.value(member)] = true })
}

func (t table) remove(id string) operation {
	return t.change(id, func(c call, _ record) { delete(t, c.value(id)) })
}

func (t table) change(id string, edit func(call, record)) operation {
	return func(c call) record {
		row := t[c.value(id)]
		if row == nil {
			return nil
		}
		edit(c, row)
		return record{"response": "SUCCESS"}
	}
}
