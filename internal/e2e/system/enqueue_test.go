package system

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var enqueueSite = rig.Site{Directive: sessionBlock() + `
	enqueue jobs POST /uploads/:folder upload={response.id} folder={folder} class={session.classId} tag={body.tag}
	enqueue mails POST /signups to={query.to} kind=welcome`}

// takeJobs empties a list, oldest first, with each job's members in alphabetical order.
func (s *system) takeJobs(t *testing.T, list string) []string {
	t.Helper()
	jobs := s.redis.RPopCount(t.Context(), list, 100).Val()
	for i, text := range jobs {
		var job map[string]json.RawMessage
		rig.Must(t, json.Unmarshal([]byte(text), &job))
		sorted, err := json.Marshal(job)
		rig.Must(t, err)
		jobs[i] = string(sorted)
	}
	return jobs
}

func TestEnqueue(t *testing.T) {
	t.Parallel()
	onFleets(t, enqueueSite, func(t *testing.T, s *system) {
		s.run(t, "values keep their JSON types", (*system).jobValuesKeepTheirTypes)
		s.run(t, "a compressed response is read", (*system).jobReadsACompressedResponse)
		s.run(t, "it is never generous", (*system).enqueueIsNeverGenerous)
		s.run(t, "a client that hangs up still gets its job", (*system).jobOutlivesItsClient)
	})
}

func (s *system) jobValuesKeepTheirTypes(t *testing.T) {
	member := s.login(t, "uploader", inClass(5))
	for _, value := range []string{
		`77`,
		`"77"`,
		`9007199254740993`,
		`1.5`,
		`true`,
		`false`,
		`"a\"b\\c"`,
		`[1,"2"]`,
		`{"a":1}`,
	} {
		s.backend.Handle("/uploads/7", rig.Respond(http.StatusCreated, `{"id":`+value+`}`))
		s.a.Send(t, http.MethodPost, "/uploads/7", `{"tag":`+value+`}`, member...).WantBody(t, `{"id":`+value+`}`)
		want := `{"class":5,"folder":"7","tag":` + value + `,"upload":` + value + `}`
		rig.WantSame(t, "jobs", s.takeJobs(t, "jobs"), []string{want})
	}
	s.a.Send(t, http.MethodPost, "/signups?to=1", nil)
	s.b.Send(t, http.MethodPost, "/signups?to=%22,%7Benv.HOME%7D", nil)
	rig.WantSame(t, "jobs", s.takeJobs(t, "mails"), []string{
		`{"kind":"welcome","to":"1"}`,
		`{"kind":"welcome","to":"\",{env.HOME}"}`,
	})
}

func (s *system) jobReadsACompressedResponse(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(`{"id":8}`))
	rig.Must(t, err)
	rig.Must(t, packer.Close())
	s.backend.Handle("/uploads/gz", rig.Respond(http.StatusOK, packed.Bytes(), "Content-Encoding", "gzip"))
	header := append(s.login(t, "packer", inClass(5)), "Accept-Encoding", "gzip")
	s.a.Send(t, http.MethodPost, "/uploads/gz", `{"tag":1}`, header...).WantBody(t, packed.String())
	rig.WantSame(t, "jobs", s.takeJobs(t, "jobs"), []string{`{"class":5,"folder":"gz","tag":1,"upload":8}`})
}

func (s *system) enqueueIsNeverGenerous(t *testing.T) {
	member := s.login(t, "careless", inClass(5))
	wantNoJob := func(reply *rig.Reply) {
		t.Helper()
		rig.WantSame(t, "jobs after "+reply.String(), slices.Concat(s.takeJobs(t, "jobs"), s.takeJobs(t, "mails")), nil)
	}
	const body = `{"tag":1}`
	s.backend.Handle("*", rig.Respond(http.StatusOK, `{"id":1}`))
	for _, path := range []string{
		"/Uploads/a",
		"/uploads//a",
		"/uploads/a/",
		"/x/../uploads/a",
		"/uploads/a%2Fb",
		"/signups",
		"/signups?to=",
		"/signups?to=a&to=b",
	} {
		wantNoJob(s.a.Send(t, http.MethodPost, path, body, member...))
	}
	for _, body := range []string{`{}`, `{"tag":1`, `{"tag":1,"tag":2}`} {
		wantNoJob(s.a.Send(t, http.MethodPost, "/uploads/a", body, member...))
	}
	wantNoJob(s.a.Send(t, http.MethodPut, "/uploads/a", body, member...))
	wantNoJob(s.a.Send(t, http.MethodPost, "/uploads/a", body))
	wantNoJob(s.a.Send(t, http.MethodPost, "/uploads/a", body, append(member, "X-HTTP-Method-Override", "DELETE")...))
	for _, answer := range []http.HandlerFunc{
		rig.Respond(http.StatusSeeOther, `{"id":1}`),
		rig.Respond(http.StatusConflict, `{"id":1}`),
		rig.Respond(http.StatusBadGateway, `{"id":1}`),
		rig.Respond(http.StatusOK, `{}`),
		rig.Respond(http.StatusOK, `{"id":1`),
	} {
		s.backend.Handle("/uploads/a", answer)
		wantNoJob(s.a.Send(t, http.MethodPost, "/uploads/a", body, member...))
	}
}

func (s *system) jobOutlivesItsClient(t *testing.T) {
	hold := s.backend.Hold("POST /signups")
	write := s.a.Begin(http.MethodPost, "/signups?to=gone", nil)
	hold.AwaitReached(t)
	write.HangUp()
	rig.Eventually(t, "the client is gone", write.Done)
	hold.Release()
	rig.Eventually(t, "the job is queued", func() bool { return len(s.takeJobs(t, "mails")) == 1 })
}

func TestJobsAreOwedWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	s := startBehindLink(t, enqueueSite)
	s.link.Cut()
	for _, to := range []string{"a", "b", "b"} {
		s.a.Send(t, http.MethodPost, "/signups?to="+to, nil).WantStatus(t, http.StatusOK)
	}
	linked := s.site
	linked.Store = s.link
	s.a.Reload(t, linked)
	s.link.Restore()
	rig.Eventually(t, "the jobs are queued", func() bool { return s.redis.LLen(t.Context(), "mails").Val() >= 3 })
	s.a.Warm(t, "/ready")
	a := `{"kind":"welcome","to":"a"}`
	b := `{"kind":"welcome","to":"b"}`
	rig.WantSame(t, "jobs", s.takeJobs(t, "mails"), []string{a, b, b})

	t.Run("a job that cannot be queued is logged whole", func(t *testing.T) {
		s.do(t, "SET", "mails", "no list")
		s.a.Send(t, http.MethodPost, "/signups?to=refused-by-redis", nil).WantStatus(t, http.StatusOK)
		rig.Eventually(t, "the job is logged", func() bool { return strings.Contains(s.a.Log(), "refused-by-redis") })
		s.a.Warm(t, "/ready")
	})
	t.Run("a job still owed at shutdown is logged whole", func(t *testing.T) {
		s.link.Cut()
		s.a.Send(t, http.MethodPost, "/signups?to=owed-at-exit", nil).WantStatus(t, http.StatusOK)
		s.a.Stop(t)
		if !strings.Contains(s.a.Log(), "owed-at-exit") {
			t.Error("the job was dropped in silence")
		}
	})
}
