package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/proxy"
)

// restartDelay is how long the supervisor takes to start a member that has exited.
const restartDelay = time.Second

// member is a place to run kdedup, with a state directory, a proxy, a log and a supervisor.
type member struct {
	r        *rig
	name     string
	stateDir string
	proxy    *proxy.Proxy
	log      *os.File

	mu      sync.Mutex
	life    *life // nil while it is meant to be down
	excused int   // exits that a fault has explained

	checked int // how much of the log has been searched for counts that must be 0
}

// role is how a member is run.
type role struct {
	program []string
	excuse  string // an exit is the fault's doing if the process has logged this
}

// life is one process.
type life struct {
	role
	cmd    *exec.Cmd
	mark   int // where its log begins
	exited chan struct{}
}

func newMember(r *rig, index int) *member {
	name := fmt.Sprintf("member-%d", index)
	log, err := os.Create(filepath.Join(r.dir, name+".log"))
	r.check(err)
	m := &member{r: r, name: name, stateDir: filepath.Join(r.dir, name), proxy: r.kafka.newProxy(), log: log}
	r.Cleanup(m.kill)
	return m
}

func (m *member) usualRole() role { return role{program: []string{m.r.programs[nil]}} }

// command is a line for a verb of kdedup's, on a group.
func (m *member) command(verb, group string, flags ...string) []string {
	brokers := strings.Join(m.proxy.Addresses(), ",")
	return append([]string{verb, "--brokers", brokers, "--group", group, "--state-dir", m.stateDir}, flags...)
}

func (m *member) runCommand(group, output string, flags ...string) []string {
	return append(m.command("run", group, "--input", input, "--output", output, "--id", "json:id", "--lanes", strconv.Itoa(lanes),
		"--scope", string(m.r.Scope), "--window", m.r.Window.String(), "--session-timeout", m.r.SessionTimeout.String(),
		"--checkpoint-interval", "1s", "--report-interval", "1s", "--standbys", strconv.Itoa(m.r.Standbys)), flags...)
}

// spawn starts a process that nobody supervises.
func (m *member) spawn(as role, args []string) (*life, error) {
	l := &life{role: as, cmd: process.Command(slices.Concat(as.program, args)...), mark: m.mark(), exited: make(chan struct{})}
	fmt.Fprintf(m.log, "== %s %v\n", time.Now().Format(time.StampMilli), l.cmd)
	// Through a pipe, since a limit on the size of its files must not cut its log short.
	l.cmd.Stderr = &struct{ io.Writer }{m.log}
	l.cmd.Stdout = l.cmd.Stderr
	if err := l.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = l.cmd.Wait() // the outcome is in ProcessState
		fmt.Fprintf(m.log, "== %s %v\n", time.Now().Format(time.StampMilli), l.cmd.ProcessState)
		close(l.exited)
	}()
	return l, nil
}

// complete runs a command that must succeed.
func (m *member) complete(args []string) {
	l, err := m.spawn(m.usualRole(), args)
	m.r.check(err)
	if !m.endsWell(l) {
		m.r.Fatalf("cannot go on without kdedup %s", args[0])
	}
}

func (m *member) endsWell(l *life) bool {
	select {
	case <-l.exited:
	case <-time.After(await.Patience):
		l.end(syscall.SIGQUIT)
	}
	if !l.cmd.ProcessState.Success() {
		m.r.Errorf("%s ended with %v, want success: %s", m.name, l.cmd.ProcessState, m.lastWords(l))
	}
	return l.cmd.ProcessState.Success()
}

func (l *life) end(signal syscall.Signal) {
	_ = l.cmd.Process.Signal(signal) // it may have exited
	<-l.exited
}

// start runs the member as usual, unless it is running.
func (m *member) start() { m.startAs(m.usualRole()) }

func (m *member) startAs(as role) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life == nil {
		m.begin(as)
	}
}

// begin needs the lock.
func (m *member) begin(as role) {
	var err error
	m.life, err = m.spawn(as, m.runCommand(group, output, m.r.sideTopicFlags()...))
	if err != nil {
		m.r.Errorf("start %s: %v", m.name, err)
		return
	}
	go m.supervise(m.life)
}

// supervise starts the member again if it exits by itself.
func (m *member) supervise(l *life) {
	<-l.exited
	m.mu.Lock()
	switch {
	case m.life != l:
	case l.excuse != "" && strings.Contains(m.logSince(l.mark), l.excuse):
		m.excused++
	default:
		m.r.Errorf("%s ended with %v, which no fault explains: %s", m.name, l.cmd.ProcessState, m.lastWords(l))
	}
	m.mu.Unlock()
	time.Sleep(restartDelay)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life == l {
		m.begin(l.role)
	}
}

// lastWords is the error that a process ended with.
func (m *member) lastWords(l *life) string {
	for line := range strings.Lines(m.logSince(l.mark)) {
		begins := func(start string) bool { return strings.HasPrefix(line, start) }
		if slices.ContainsFunc([]string{"error: ", "panic: ", "fatal error: "}, begins) {
			return strings.TrimSpace(line)
		}
	}
	return "it logged no error"
}

// recast changes the role of the running process, and of those that the supervisor starts after it. It returns its pid.
func (m *member) recast(as role) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.life.role = as
	return m.life.cmd.Process.Pid
}

// awaitExcused runs strike, and waits until the member has exited so many times for its role's excuse.
func (m *member) awaitExcused(exits int, strike func()) {
	excused := func() int {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.excused
	}
	goal := excused() + exits
	strike()
	m.r.until(m.name+" to exit", func() bool { return excused() >= goal })
}

// release takes the process from the supervisor. It is nil if there is none.
func (m *member) release() *life {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.life
	m.life = nil
	return l
}

func (m *member) end(signal syscall.Signal) {
	if l := m.release(); l != nil {
		l.end(signal)
	}
}

func (m *member) kill() { m.end(syscall.SIGKILL) }

// quit leaves the stacks of the member's goroutines in its log.
func (m *member) quit() {
	m.resume()
	m.end(syscall.SIGQUIT)
}

// stop sends SIGTERM to members that are running, and requires a clean exit.
func stop(members ...*member) {
	var stopping sync.WaitGroup
	for _, m := range members {
		if l := m.release(); l != nil {
			_ = l.cmd.Process.Signal(syscall.SIGTERM) // if it has exited, that is judged next
			stopping.Go(func() { m.endsWell(l) })
		}
	}
	stopping.Wait()
}

func (m *member) killAndRestart() {
	m.kill()
	m.start()
}

func (m *member) restart() {
	stop(m)
	m.start()
}

func (m *member) pause()  { m.signal(syscall.SIGSTOP) }
func (m *member) resume() { m.signal(syscall.SIGCONT) }

func (m *member) signal(signal syscall.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life != nil {
		_ = m.life.cmd.Process.Signal(signal) // the supervisor reports an exit
	}
}
