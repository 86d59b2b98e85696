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
	kibibytes, err := procValue(pid, "status", kind)
	return kibibytes * 1024, err
}

// diskReadBytes is what a process has read past the page cache.
func diskReadBytes(pid int) (float64, error) { return procValue(pid, "io", "read_bytes") }

func procValue(pid int, file, name string) (float64, error) {
	path := fmt.Sprintf("/proc/%d/%s", pid, file)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	value, err := numberAfter(string(text), name+":")
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// numberAfter reads the number that follows the start of a line.
func numberAfter(text, start string) (value float64, err error) {
	_, rest, _ := strings.Cut("\n"+text, "\n"+start)
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("no number after %q: %w", start, err)
	}
	return value, nil
}
