package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// cpuTimeOfFamily is the CPU time of a process and its descendants, those that have ended too. It counts in ticks.
func (b *bench) cpuTimeOfFamily(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0 // It has just ended, and its parent has its time.
	}
	// The fields after the program's name begin with the third. The 14th to the 17th are the user and the system
	// time, its own and those of the children that it has waited for.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var total time.Duration
	for _, ticks := range b.numbers(fields[11:15]) {
		total += time.Duration(ticks) * tick
	}
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	rig.Must(b, err)
	for _, child := range b.numbers(strings.Fields(string(children))) {
		total += b.cpuTimeOfFamily(child)
	}
	return total
}

func (b *bench) numbers(words []string) []int {
	numbers := make([]int, len(words))
	for i, word := range words {
		var err error
		numbers[i], err = strconv.Atoi(word)
		rig.Must(b, err)
	}
	return numbers
}
