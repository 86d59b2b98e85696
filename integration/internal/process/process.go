// Package process builds kdedup and runs it as a user would: arguments and signals in, text and an exit status out.
package process

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Process is one run of a command. Its methods fail the test that started it, so only that test may call them.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
	judged         bool // the test has taken the exit status, or caused it
}

// Start runs a command until it exits or the test ends. If the test fails, the command's output is shown.
func Start(t testing.TB, command ...string) *Process {
	t.Helper()
	return StartWithStdin(t, nil, command...)
}

// StartWithStdin is Start for a command that reads. A nil stdin is the null device.
func StartWithStdin(t testing.TB, stdin io.Reader, command ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: Command(command...), exited: make(chan struct{})}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(p.finish)
	return p
}

// Command prepares a command that does not outlive this process.
func Command(command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.SysProcAttr = dieWithParent()
	// kdedup would take the developer's own KDEDUP_* variables as flags.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KDEDUP_") })
	cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

func (p *Process) finish() {
	if p.Died() {
		p.t.Errorf("process %d died: %v", p.cmd.Process.Pid, p.cmd.ProcessState)
	}
	_ = p.cmd.Process.Kill() // it has usually exited
	<-p.exited
	if strings.Contains(p.Log(), "WARNING: DATA RACE") { // a kill can come between the report and the exit
		p.t.Errorf("process %d has a data race", p.cmd.Process.Pid)
	}
	if p.t.Failed() {
		p.t.Logf("process %d (%v): %s\n%s%s", p.cmd.Process.Pid, p.cmd.ProcessState,
			strings.Join(p.cmd.Args, " "), p.stderr.excerpt(), p.stdout.excerpt())
	}
}

// Log is what the process has written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// Stdout is what the process has written to stdout so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.exited }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Died reports whether the process has failed behind the test's back.
func (p *Process) Died() bool { return !p.judged && p.Exited() && !p.cmd.ProcessState.Success() }

// Kill is kill -9. The process must still be running.
func (p *Process) Kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wantExit(-1, await.Patience)
}

// Pause freezes the process with its connections open.
func (p *Process) Pause() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
}

// Resume wakes a paused process.
func (p *Process) Resume() {
	p.t.Helper()
	p.signal(syscall.SIGCONT)
}

// Terminate sends SIGTERM.
func (p *Process) Terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
}

// Stop sends SIGTERM and requires a clean exit.
func (p *Process) Stop() *Process {
	p.t.Helper()
	p.Terminate()
	return p.WantSuccess()
}

func (p *Process) signal(s syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("send %q to process %d: %v", s, p.cmd.Process.Pid, err)
	}
}

func (p *Process) wantExit(status int, within time.Duration) {
	p.t.Helper()
	p.judged = true
	select {
	case <-p.exited:
	case <-time.After(within):
		p.signal(syscall.SIGQUIT) // puts the goroutines' stacks in its log
		<-p.exited
		p.t.Fatalf("process %d still ran after %v, want exit status %d", p.cmd.Process.Pid, within, status)
	}
	if p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("process %d ended with %v, want exit status %d", p.cmd.Process.Pid, p.cmd.ProcessState, status)
	}
}
