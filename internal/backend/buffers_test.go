package backend

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

const large = 256 << 10

// withBuffers sets the budget for one test, which must give all of it back.
func withBuffers(t *testing.T, size int64) {
	SetBuffers(size, 0)
	t.Cleanup(func() {
		SetBuffers(0, 0)
		if buffers.used+buffers.uploaded+buffers.essential != 0 || len(buffers.bodies)+len(buffers.overdrafts) != 0 {
			t.Errorf("%d bytes are still in use, %d by uploads", buffers.used, buffers.uploaded)
		}
	})
}

func newShare(t *testing.T) *Share {
	share := new(Share)
	t.Cleanup(share.Release)
	return share
}

// upload reports whether a body was held whole, and checks that it can be sent on either way.
func upload(t *testing.T, share *Share, size int, declared bool) bool {
	t.Helper()
	sent := bytes.Repeat([]byte("0123456789"), size)[:size]
	r := httptest.NewRequest(http.MethodPut, "/", iotest.HalfReader(bytes.NewReader(sent)))
	if declared {
		r.ContentLength = int64(size)
	}
	body, whole := share.RequestBody(r, large)
	passed, err := io.ReadAll(r.Body)
	if err != nil || !bytes.Equal(passed, sent) || whole && !bytes.Equal(body, sent) {
		t.Errorf("of %d bytes, %d were read and %d passed on: %v", size, len(body), len(passed), err)
	}
	return whole
}

func download(t *testing.T, share *Share, size int, declared bool) cachestatus.Detail {
	t.Helper()
	call, client := callOf(t.Context(), func(w http.ResponseWriter, _ *http.Request) {
		if declared {
			w.Header().Set("Content-Length", strconv.Itoa(size))
		}
		_, _ = io.Copy(w, iotest.HalfReader(bytes.NewReader(make([]byte, size))))
	})
	call.Limit = large
	call.Patient = true
	call.Share = share
	response := call.Run()
	if response.Spilled != "" {
		response.Stream(false)
	}
	if err := response.Relay(client); err != nil || client.Body.Len() != size {
		t.Errorf("of %d bytes, the client got %d: %v", size, client.Body.Len(), err)
	}
	return response.Spilled
}

func TestTheDefaultHoldsFourOfTheLargestBodies(t *testing.T) {
	withBuffers(t, 0)
	for largest, want := range map[int64]int64{4 << 20: 128 << 20, 100 << 20: 400 << 20} {
		SetBuffers(0, largest)
		if buffers.limit != want {
			t.Errorf("with bodies of %d bytes, the limit is %d", largest, buffers.limit)
		}
	}
}

func TestUploadsTakeHalfAndResponsesTheRest(t *testing.T) {
	for _, declared := range []bool{true, false} {
		t.Run(strconv.FormatBool(declared), func(t *testing.T) {
			withBuffers(t, 2*large+2)
			first := newShare(t)
			second := newShare(t)
			if !upload(t, first, large, declared) || upload(t, second, large, declared) || !second.Refused() {
				t.Error("want room for one upload, and none for a second")
			}
			if spilled := download(t, newShare(t), large, declared); spilled != "" {
				t.Errorf("the first response spilled: %s", spilled)
			}
			if spilled := download(t, newShare(t), large, declared); spilled != cachestatus.Buffers {
				t.Errorf("the second response spilled: %q", spilled)
			}
			if !upload(t, newShare(t), SmallBody-2, declared) || download(t, newShare(t), SmallBody-1, declared) != "" {
				t.Error("a small body needed room")
			}
			first.Release()
			if !upload(t, newShare(t), large, declared) {
				t.Error("released room was not free")
			}
		})
	}
}

func TestABodyPastItsLimitIsNoRefusalAndHoldsNothingWhileItStreams(t *testing.T) {
	withBuffers(t, 10*large)
	share := newShare(t)
	if download(t, share, 2*large, false) != cachestatus.TooLarge || buffers.used != 0 {
		t.Errorf("%d bytes are in use", buffers.used)
	}
	if upload(t, share, large+1, false) || share.Refused() {
		t.Error("an upload past the limit was whole, or refused room")
	}
}

func TestAnUploadThatBreaksOffIsNotWhole(t *testing.T) {
	broken := io.MultiReader(bytes.NewReader([]byte("a")), iotest.ErrReader(io.ErrUnexpectedEOF))
	r := httptest.NewRequest(http.MethodPut, "/", broken)
	r.ContentLength = 2
	_, whole := newShare(t).RequestBody(r, large)
	passed, err := io.ReadAll(r.Body)
	if whole || string(passed) != "a" || err == nil {
		t.Errorf("whole: %t; passed on %q with %v", whole, passed, err)
	}
}

func TestASharedBodyCountsOnceUntilItsLastReaderIsDone(t *testing.T) {
	withBuffers(t, large)
	a := make([]byte, large)
	b := make([]byte, large)
	first := newShare(t)
	second := newShare(t)
	if !first.Reserve(a, large) || !second.Reserve(a, large) {
		t.Error("two readers of one body found no room")
	}
	first.Release()
	if newShare(t).Reserve(b, large) {
		t.Error("the body no longer counted while a reader held it")
	}
	second.Release()
	if !newShare(t).Reserve(b, large) {
		t.Error("the body still counted")
	}
}

// stalledClient records that it was cut off.
type stalledClient struct {
	Discard
	cutOff bool
}

func (c *stalledClient) SetWriteDeadline(deadline time.Time) error {
	c.cutOff = deadline.Before(time.Now())
	return nil
}

func TestTheBodyThatIsSentCountsInPlaceOfItsSources(t *testing.T) {
	withBuffers(t, 10*large)
	share := newShare(t)
	download(t, share, large, true)
	share.Reserve(make([]byte, large), large)
	share.BeginSending(make([]byte, large), large+1, Discard{})
	if buffers.used != large+1 {
		t.Errorf("%d bytes are in use, want %d", buffers.used, large+1)
	}
}

func TestOnlySlowClientsFarOverTheBudgetAreCutOff(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			withBuffers(t, 4*large)
			clients := make([]stalledClient, 8)
			wantCutOff := func(want string) {
				buffers.Lock()
				defer buffers.Unlock()
				for i, client := range clients {
					if client.cutOff != (want[i] == 'x') {
						t.Errorf("with pauses of %s, client %d was cut off: %t", pause, i, client.cutOff)
					}
				}
			}
			for i := range clients {
				time.Sleep(pause)
				newShare(t).BeginSending(make([]byte, large), large, &clients[i])
			}
			if pause == 0 {
				wantCutOff("........")
			}
			time.Sleep(time.Second)
			wantCutOff("....xx..")
		})
	}
}

func TestCopiesForACrowdOfStalledClientsAreMadeAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget = 4 * large
		withBuffers(t, budget)
		var crowd sync.WaitGroup
		for range 50 {
			share := newShare(t)
			crowd.Go(func() {
				share.TakeEssential(large)
				client := &stalledClient{}
				share.BeginSending(make([]byte, large), large, client)
				buffers.Lock()
				used := buffers.used
				buffers.Unlock()
				if used > 4*budget { // with those that are cut off, and have not ended yet
					t.Errorf("%d bytes are in use, with a budget of %d", used, budget)
				}
				time.Sleep(slowClient + time.Millisecond) // its write fails by then, or else it has room
				share.Release()
			})
		}
		crowd.Wait()
	})
}

// sluggishClient takes no byte until it is told to.
type sluggishClient struct {
	Discard
	resume <-chan struct{}
}

func (c sluggishClient) Write(data []byte) (int, error) {
	<-c.resume
	return len(data), nil
}

func TestAnEssentialCallThatStallsKeepsNoOtherRequestWaiting(t *testing.T) {
	for name, limit := range map[string]int64{"at the backend": 4 * large, "at its client": large} {
		synctest.Test(t, func(t *testing.T) {
			withBuffers(t, 4*large)
			resume := make(chan struct{})
			call, _ := callOf(t.Context(), func(w http.ResponseWriter, _ *http.Request) {
				_, _ = w.Write(make([]byte, large))
				_, _ = w.Write(make([]byte, large))
				<-resume
			})
			call.Client = sluggishClient{resume: resume}
			call.Limit = limit
			call.Patient = true
			call.Essential = true
			var requests sync.WaitGroup
			requests.Go(func() {
				if response := call.Run(); response.Spilled != "" {
					response.Stream(false)
				}
			})
			synctest.Wait()

			served := make(chan struct{})
			share := newShare(t)
			requests.Go(func() {
				share.TakeEssential(large)
				close(served)
			})
			time.Sleep(2 * LongHold)
			if !isClosed(served) {
				t.Errorf("a request still waits for one that has stalled %s", name)
			}
			close(resume)
			requests.Wait()
		})
	}
}
