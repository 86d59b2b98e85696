package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

var memoryController = regexp.MustCompile(`(?m)^\d+:memory:(.*)$`)

// cgroup is the directory of a control group that limits memory, page cache included.
type cgroup string

// newCgroup makes a group inside parent. With no parent it is inside this
// process's own, so that the limits on this process still hold; only version 1 allows that.
func newCgroup(parent, name string, limitBytes int) (cgroup, error) {
	if parent == "" {
		groups, err := os.ReadFile("/proc/self/cgroup")
		if err != nil {
			return "", err
		}
		own := memoryController.FindSubmatch(groups)
		if own == nil {
			return "", errors.New("there is no version 1 memory cgroup: pass --cgroup, with a group whose children have the memory controller")
		}
		parent = filepath.Join("/sys/fs/cgroup/memory", string(own[1]))
	}
	dir := filepath.Join(parent, name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", fmt.Errorf("%w; run as root, or pass a --cgroup that you may write to", err)
	}
	limitFile := "memory.limit_in_bytes"
	if _, err := os.Stat(filepath.Join(dir, "cgroup.controllers")); err == nil {
		limitFile = "memory.max" // version 2
	}
	if err := os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.Itoa(limitBytes)), 0); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return cgroup(dir), nil
}

// launcher is a command that joins the group, and then becomes the command that follows it.
func (c cgroup) launcher() []string {
	return []string{"sh", "-c", `echo $$ > "$0" && exec "$@"`, filepath.Join(string(c), "cgroup.procs")}
}

func (c cgroup) remove() error { return os.Remove(string(c)) }
