package redisconn

import (
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

const testTimeout = 100 * time.Millisecond

// pipeLink returns a link that is in an ordinary call, and its server's end.
func pipeLink(t *testing.T) (*link, net.Conn) {
	client, server := net.Pipe()
	t.Cleanup(func() { client.Close() })
	l := &link{Conn: client, timeout: func() time.Duration { return testTimeout }}
	if err := l.SetDeadline(time.Now().Add(longestCall)); err != nil {
		t.Fatal(err)
	}
	return l, server
}

func wantTimeoutAfter(t *testing.T, want time.Duration, step func([]byte) (int, error)) {
	t.Helper()
	began := time.Now()
	_, err := step(make([]byte, 1))
	if !TimedOut(err) || time.Since(began) != want+lastLook {
		t.Errorf("got %v after %s, want a timeout after %s", err, time.Since(began), want)
	}
}

func TestSilenceEndsACallAfterOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := pipeLink(t)
		time.Sleep(10 * testTimeout) // this process's own lateness
		wantTimeoutAfter(t, testTimeout, l.Write)
		wantTimeoutAfter(t, testTimeout, l.Read)
	})
}

func TestABodyThatKeepsMovingOutlastsTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, server := pipeLink(t)
		const steps = 10
		go func() {
			piece := make([]byte, writeStep)
			for range steps {
				time.Sleep(testTimeout - 1)
				_, _ = io.ReadFull(server, piece)
			}
			for range steps {
				time.Sleep(testTimeout - 1)
				_, _ = server.Write(piece)
			}
		}()
		body := make([]byte, steps*writeStep)
		if _, err := l.Write(body); err != nil {
			t.Error(err)
		}
		if _, err := io.ReadFull(l, body); err != nil {
			t.Error(err)
		}
	})
}

func TestABlockingReadKeepsItsOwnDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := pipeLink(t)
		_ = l.SetReadDeadline(time.Now().Add(time.Second))
		wantTimeoutAfter(t, time.Second, l.Read)
	})
}

// overslept is a socket whose deadline has passed before its reader got to the answer.
type overslept struct {
	net.Conn
	woken bool
}

func (*overslept) SetReadDeadline(time.Time) error { return nil }

func (o *overslept) Read(p []byte) (int, error) {
	if !o.woken {
		o.woken = true
		return 0, os.ErrDeadlineExceeded
	}
	return copy(p, "+OK"), nil
}

func TestAnAnswerThatWaitedForThisProcessIsNoTimeout(t *testing.T) {
	l := &link{Conn: new(overslept)}
	if n, err := l.Read(make([]byte, 8)); n != len("+OK") || err != nil {
		t.Errorf("read %d bytes: %v", n, err)
	}
}
