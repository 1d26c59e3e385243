package redisconn

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// longestCall is the deadline that go-redis gives each ordinary call. A link recognises it by how far off it is.
	longestCall = time.Minute
	// lastLook is how long a link tries again after a deadline, to tell its own lateness from Redis's.
	lastLook = 2 * time.Millisecond
	// writeStep is how many bytes Redis must accept within one timeout.
	writeStep = 128 << 10
)

// link is a socket on which `timeout` measures only Redis's silence. The timer restarts whenever bytes move, so a
// long handshake, a large body or a delay in this process does not count as a failure of Redis.
//
// Blocking reads and subscriptions set a nearer deadline than longestCall, or none. The link leaves those as they are.
type link struct {
	net.Conn
	timeout func() time.Duration

	readBy  atomic.Pointer[time.Time]
	writeBy atomic.Pointer[time.Time]
}

// SyscallConn lets go-redis see that the server has closed an idle connection.
func (l *link) SyscallConn() (syscall.RawConn, error) {
	socket, ok := l.Conn.(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return socket.SyscallConn()
}

func (l *link) SetDeadline(by time.Time) error {
	return errors.Join(l.SetReadDeadline(by), l.SetWriteDeadline(by))
}

func (l *link) SetReadDeadline(by time.Time) error {
	return noteDeadline(&l.readBy, by, l.Conn.SetReadDeadline)
}

func (l *link) SetWriteDeadline(by time.Time) error {
	return noteDeadline(&l.writeBy, by, l.Conn.SetWriteDeadline)
}

// noteDeadline keeps the deadline of an ordinary call, and hands any other to the socket.
func noteDeadline(call *atomic.Pointer[time.Time], by time.Time, set func(time.Time) error) error {
	if time.Until(by) > longestCall/2 {
		call.Store(&by)
		return nil
	}
	call.Store(nil)
	return set(by)
}

// arm allows one timeout for the next read or write of an ordinary call. A socket that refuses the
// deadline also fails that read or write, so the error is dropped here.
func (l *link) arm(call *atomic.Pointer[time.Time], set func(time.Time) error) {
	if by := call.Load(); by != nil {
		_ = set(time.Now().Add(min(l.timeout(), time.Until(*by))))
	}
}

func (l *link) Read(p []byte) (int, error) {
	l.arm(&l.readBy, l.Conn.SetReadDeadline)
	n, err := l.Conn.Read(p)
	if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	_ = l.Conn.SetReadDeadline(time.Now().Add(lastLook))
	return l.Conn.Read(p)
}

func (l *link) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		n, err := l.writeSome(p[written:min(written+writeStep, len(p))])
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (l *link) writeSome(p []byte) (int, error) {
	l.arm(&l.writeBy, l.Conn.SetWriteDeadline)
	n, err := l.Conn.Write(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	_ = l.Conn.SetWriteDeadline(time.Now().Add(lastLook))
	late, err := l.Conn.Write(p[n:])
	if late > 0 {
		return n + late, nil
	}
	return n, err
}
