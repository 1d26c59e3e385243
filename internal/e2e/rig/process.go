package rig

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Process is a child that is killed when its test ends.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Spawn starts cmd and appends its output to the file at logPath.
func Spawn(t testing.TB, cmd *exec.Cmd, logPath string) *Process {
	t.Helper()
	p := spawn(t, cmd, logPath)
	t.Cleanup(p.Kill)
	return p
}

func spawn(t testing.TB, cmd *exec.Cmd, logPath string) *Process {
	t.Helper()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Must(t, err)
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = dieWithParent()
	Must(t, cmd.Start())
	p := &Process{cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Most children end by our signal.
		close(p.exited)
	}()
	return p
}

// AwaitListening waits until the process accepts connections at addr.
func (p *Process) AwaitListening(t testing.TB, addr string) {
	t.Helper()
	p.await(t, "listen on "+addr, func() bool { return listening(addr) })
}

func (p *Process) await(t testing.TB, what string, ready func() bool) {
	t.Helper()
	if !poll(func() bool { return p.Exited() || ready() }) || p.Exited() {
		t.Fatalf("%s did not %s:\n%s", p.cmd.Path, what, p.Log())
	}
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log is all that the process has printed, earlier runs included.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Pause stops the process from running. Its sockets stay open.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to shut down, and fails the test unless it does so cleanly.
func (p *Process) Stop(t testing.TB) {
	t.Helper()
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		if !p.cmd.ProcessState.Success() {
			t.Fatalf("%s ended with %s", p.cmd.Path, p.cmd.ProcessState)
		}
	case <-time.After(Patience):
		t.Fatalf("%s did not shut down", p.cmd.Path)
	}
}

func (p *Process) signal(sig syscall.Signal) {
	_ = p.cmd.Process.Signal(sig) // It fails only once the process has ended.
}
