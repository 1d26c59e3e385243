package postgres

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
)

const pingInterval = 500 * time.Millisecond

var (
	errPanicked   = errors.New("the reader met a fault of its own, which is in the log")
	errOpenWrites = errors.New("the feed cannot start until the open write transactions have ended")
)

// session is one unbroken reading of the log. Any error ends it, and the next one begins with a gap.
type session struct {
	feed    *Feed
	control control
	watch   *catalogWatch
	inbox   *inbox
	tasks   *errgroup.Group
}

// read is the reader for as long as it can be. It takes the lease only once it has reached a database that is fit
// to be read, so that a node which is cut off stands in no other's way.
func (f *Feed) read(ctx context.Context) error {
	conn, err := f.settings.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	watch, err := openCatalogWatch(ctx, f)
	if err != nil {
		return err
	}
	defer watch.close()

	lease := &lease{feed: f}
	if err := lease.renew(); err != nil {
		return err
	}
	defer f.tell(message{Kind: kindStopped})
	defer lease.release()
	defer f.session.Store(nil)

	tasks, ctx := errgroup.WithContext(ctx)
	s := &session{feed: f, control: control{conn}, watch: watch, inbox: newInbox(f.rules.Load()), tasks: tasks}
	s.start(ctx, lease.keep)
	s.start(ctx, s.follow)
	return tasks.Wait()
}

func (s *session) start(ctx context.Context, task func(context.Context) error) {
	s.tasks.Go(func() error { return s.feed.guarded(ctx, task) })
}

// guarded turns a panic into an error, once it is logged.
func (f *Feed) guarded(ctx context.Context, task func(context.Context) error) (err error) {
	err = errPanicked
	defer f.report.Recover()
	return task(ctx)
}

// follow makes the slot, and starts the tasks that use it.
func (s *session) follow(ctx context.Context) error {
	slot, err := s.openSlot(ctx)
	if err != nil {
		return err
	}
	s.inbox.advance(slot.start)
	s.start(ctx, slot.confirmUntilClosed)
	s.start(ctx, func(ctx context.Context) error { return slot.receive(ctx, newDecoder(s)) })
	if err := s.control.awaitStartOf(ctx, slot); err != nil {
		return err
	}
	if err := s.watch.refresh(ctx, s.inbox); err != nil {
		return err
	}
	s.start(ctx, func(ctx context.Context) error { return s.watch.keepRefreshing(ctx, s.inbox) })

	s.feed.session.Store(s)
	s.feed.tell(message{Kind: kindStarted})
	s.feed.report.Log().Info("this node reads the log of Postgres", zap.String("slot", slot.name))
	return newProver(s, slot).run(ctx)
}

// openSlot may take long, since the server first waits for the write transactions that are open. Meanwhile the
// control connection tells that wait from a dead link.
func (s *session) openSlot(ctx context.Context) (*slot, error) {
	opening, stopPinging := context.WithCancel(ctx)
	pinged := make(chan struct{})
	s.start(ctx, func(ctx context.Context) error {
		defer close(pinged)
		return s.pingWhile(ctx, opening)
	})
	defer func() {
		stopPinging()
		<-pinged
	}()
	return openSlot(ctx, s.feed.settings)
}

func (s *session) pingWhile(ctx, opening context.Context) error {
	began := time.Now()
	for background.Sleep(opening, pingInterval) {
		if _, err := s.control.sample(ctx); err != nil {
			return err
		}
		if time.Since(began) > longestSilence {
			s.feed.noteFailure(errOpenWrites)
		}
	}
	return nil
}
