package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kdedup/kdedup/integration/internal/process"
)

const (
	stopTimeout = time.Minute
	tailLines   = 30
)

var lanesReady = regexp.MustCompile(`msg="lanes ready".* lanes=(\d+)`)

// member is one process of a contestant.
type member struct {
	cmd    *exec.Cmd
	exited chan struct{}
	status error // set before exited is closed

	mu       sync.Mutex
	lanes    int      // as last logged by kdedup
	standsBy bool     // whether its standbys have caught up since it took those lanes
	tail     []string // of its log
}

func startMember(args []string) (*member, error) {
	m := &member{cmd: exec.Command(args[0], args[1:]...), exited: make(chan struct{})}
	// Ctrl-C reaches the benchmark only, which then stops its members.
	m.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log, err := m.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := m.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		m.follow(log)
		m.status = m.cmd.Wait()
		close(m.exited)
	}()
	return m, nil
}

func (m *member) follow(log io.Reader) {
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		m.mu.Lock()
		if match := lanesReady.FindStringSubmatch(line); match != nil {
			m.lanes, _ = strconv.Atoi(match[1])
			m.standsBy = false
		}
		m.standsBy = m.standsBy || process.StandsBy(line)
		m.tail = append(m.tail[max(0, len(m.tail)-tailLines):], line)
		m.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (m *member) heldLanes() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lanes
}

func (m *member) isStandingBy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.standsBy
}

func (m *member) log() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.tail, "")
}

func (m *member) running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return true
	}
}

// kill returns once the process is gone.
func (m *member) kill() {
	_ = m.cmd.Process.Kill() // it fails only if the process has exited
	<-m.exited
}

// stop asks the member to exit, and requires a clean exit. Whatever it
// returns, the process is gone.
func (m *member) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	// Signals fail only if the process has exited, and then its status says why.
	_ = m.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-m.exited:
	case <-ctx.Done():
		m.kill()
	}
	if m.status != nil {
		return fmt.Errorf("a member did not stop cleanly on SIGTERM: %w", m.status)
	}
	return nil
}
