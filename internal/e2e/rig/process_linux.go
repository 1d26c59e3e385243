package rig

import "syscall"

// dieWithParent covers a test binary that times out, which runs no cleanups.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
