package main

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Lines of /proc/PID/status.
const (
	peakResident = "VmHWM"
	resident     = "VmRSS"
)

const mebibyte = 1 << 20

// cpuSeconds is the user and system time of all a process's threads. See proc_pid_stat(5).
func cpuSeconds(pid int) (float64, error) {
	const ticksPerSecond = 100 // USER_HZ, which is part of Linux's interface
	const userField = 11       // counted from the field after the name, which may hold spaces
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var ticks float64
	for _, field := range fields[userField : userField+2] {
		n, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
		}
		ticks += n
	}
	return ticks / ticksPerSecond, nil
}

func memoryBytes(pid int, kind string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\n"+kind+":")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("%s of process %d: %w", kind, pid, err)
	}
	return kibibytes * 1024, nil
}
