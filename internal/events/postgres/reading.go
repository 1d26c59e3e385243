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

// reading is one unbroken run of the reader, on one slot. Any error ends it, and the next one begins with a gap.
type reading struct {
	feed    *Feed
	control *control
	watch   *catalogWatch
	inbox   *inbox
	tasks   *errgroup.Group
}

// read makes this node the reader until an error ends that. It takes the claim only once it has reached a database
// that is fit to be read, so that a node which is cut off from Postgres keeps no other node from reading.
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

	claim := &claim{feed: f}
	if err := claim.renew(); err != nil {
		return err
	}
	defer f.tell(message{Kind: kindStopped})
	defer claim.release()
	defer f.reading.Store(nil)

	tasks, ctx := errgroup.WithContext(ctx)
	r := &reading{feed: f, control: newControl(conn), watch: watch, inbox: newInbox(f.rules.Load()), tasks: tasks}
	r.start(ctx, claim.keep)
	r.start(ctx, r.follow)
	return tasks.Wait()
}

func (r *reading) start(ctx context.Context, task func(context.Context) error) {
	r.tasks.Go(func() error { return r.feed.guarded(ctx, task) })
}

// guarded runs a task. It logs a panic, and returns it as an error.
func (f *Feed) guarded(ctx context.Context, task func(context.Context) error) (err error) {
	err = errPanicked
	defer f.report.Recover()
	return task(ctx)
}

// follow makes the slot, and starts the tasks that use it.
func (r *reading) follow(ctx context.Context) error {
	slot, err := r.openSlot(ctx)
	if err != nil {
		return err
	}
	r.inbox.advance(slot.start)
	r.start(ctx, func(ctx context.Context) error { return slot.confirmUntilClosed(ctx, r.control) })
	r.start(ctx, func(ctx context.Context) error { return slot.receive(ctx, newDecoder(r)) })
	if err := r.control.findSlot(ctx, slot.name); err != nil {
		return err
	}
	prover, err := newProver(ctx, r, slot)
	if err != nil {
		return err
	}
	if err := r.watch.refresh(ctx, r.inbox); err != nil {
		return err
	}
	r.start(ctx, func(ctx context.Context) error { return r.watch.keepRefreshing(ctx, r.inbox) })

	r.feed.reading.Store(r)
	r.feed.tell(message{Kind: kindStarted})
	r.feed.report.Log().Info("this node reads the log of Postgres", zap.String("slot", slot.name))
	return prover.run(ctx)
}

// openSlot may take long, since the server first waits for the write transactions that are open. The slot holds back
// the log during that wait too, so it is watched from the start. That also finds a dead link.
func (r *reading) openSlot(ctx context.Context) (*slot, error) {
	slot := newSlot()
	opening, stopWatching := context.WithCancel(ctx)
	watched := make(chan struct{})
	r.start(ctx, func(ctx context.Context) error {
		defer close(watched)
		return r.watchOpening(ctx, opening, slot.name)
	})
	defer func() {
		stopWatching()
		<-watched
	}()
	return slot, slot.open(ctx, r.feed.settings)
}

func (r *reading) watchOpening(ctx, opening context.Context, slotName string) error {
	began := time.Now()
	for background.Sleep(opening, pingInterval) {
		if err := r.control.checkHarm(ctx, slotName); err != nil {
			return err
		}
		if time.Since(began) > longestSilence {
			r.feed.noteFailure(errOpenWrites)
		}
	}
	return nil
}
