package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// cpuTime is the user and system time that a process's threads have had. It needs Linux, whose
// schedstat counts nanoseconds where stat counts ticks of 10 ms.
func (b *bench) cpuTime(process *rig.Process) time.Duration { return b.cpuTimeOf(process.PID()) }

func (b *bench) cpuTimeOf(pid int) time.Duration {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	rig.Must(b, err)
	var total time.Duration
	for _, thread := range threads {
		text, err := os.ReadFile(thread)
		rig.Must(b, err)
		var running time.Duration
		_, err = fmt.Sscan(string(text), &running)
		rig.Must(b, err)
		total += running
	}
	if total == 0 {
		b.Fatalf("/proc has no CPU time for process %d", pid)
	}
	return total
}
