package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// beKdedup makes the test binary act as the command, for tests of signals and real pipes.
const beKdedup = "FILTER_TEST_BE_KDEDUP"

func init() {
	if os.Getenv(beKdedup) != "" {
		main()
	}
}

func wantNoFilterState(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("temporary files remain: %v (%v)", left, err)
	}
}

func TestFilterCommand(t *testing.T) {
	const a, b = `{"id":"a"}` + "\n", `{"id":"b"}` + "\n"
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Chdir(t.TempDir())
	if err := os.WriteFile("a,b.jsonl", []byte(a+b), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args, in string
		status   int
		out, err string
	}{
		{"--id json:id", a + b + a, 0, a + b, "read 3, kept 2, dropped 1\n"},
		{"--id json:x,json:id - a,b.jsonl", b, 0, b + a, "read 3, kept 2, dropped 1\n"},
		{"--id json:id", a + "\n{}\n", 0, a + "{}\n", "kept with no id: 1 (missing 1), the first at \"stdin:3\"\nblank lines left out: 1\n"},
		{"--id json:id --json", a + a + "x\n", 0, a + "x\n", `{"read":3,"kept":2,"dropped":1,"blank":0,"no_id":1,"no_id_reasons":` +
			`{"empty":0,"invalid_json":1,"missing":0,"null":0,"too_deep":0},"first_no_id":"stdin:3"}` + "\n"},
		{"--id value --approximate 1e-6", a + b + a, 0, a + b, "each distinct line is lost with a chance of up to 1e-06\n"},
		{"--id value --approximate 0.01 --json", a + a, 0, a, `"approximate":{"rate":0.01,"expected_lost_at_most":0.0101`},
		{"--id json:id", "[" + a + "," + a + ",{}]", 0, a + "{}\n", `the first at "stdin, value 3"`},
		{"--id json:id", a + `{"id":"b"}` + a + "{}", 0, a + b + "{}\n", `the first at "stdin:3"`},
		{"--id value", "[1,2,1]", 1, "", "--layout elements"},
		{"--id value --layout elements", "[1,2,1]", 0, "1\n2\n", "read 3, kept 2, dropped 1\n"},
		{"--id value --layout rows", a, 2, "", `"rows" is not auto, lines, values or elements`},
		{"--id value --layout lines --layout values", a, 2, "", "--layout is given 2 times"},
		{"--id json:id,json:n", `{"id":1,"n":2}`, 0, `{"id":1,"n":2}` + "\n", "for a composite id, write --id json:id --id json:n\nread 1"},
		{"--id json:id,json:n --json", `{"id":1,"n":2}`, 0, `{"id":1,"n":2}` + "\n", `"warning":"--id never uses json:n`},
		{"--id json:id", `{"batch":[{"id":1}]}`, 1, "", "(missing 1); batch is a list, and a line is kept or dropped whole"},
		{"--id json:id", `{"n":1,"tags":["x"],"a":{"b":[{"id":1}]}}`, 1, "", "the fields seen are json:n; a.b is a list"},
		{"--id json:ID", a, 1, "", "fields seen: json:id\n"},
		{"--id json:ID", "{\"\u009b2J\":1}", 1, "", `json:["\u009b2J"]`},
		{"--id json:id a,b.jsonl absent", "", 1, "", "read absent: no such file"},
		{"--id json:id .", "", 1, "", ". is a directory"},
		{"--id json:id --temp-dir absent", a, 1, "", "--temp-dir"},
		{"", a, 2, "", "--id"},
		{"--id id", a, 2, "", "write json:id"},
		{"--id key", a, 2, "", "a line has no key"},
		{"--id value --approximate 0", a, 2, "", "--approximate: rate is 0"},
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), strings.Fields("filter "+c.args), &console{in: strings.NewReader(c.in), out: &stdout, err: &stderr})
		if status != c.status || stdout.String() != c.out || !strings.Contains(stderr.String(), c.err) {
			t.Errorf("filter %s: status %d, %q and %q; want %d, %q and %q", c.args, status, &stdout, &stderr, c.status, c.out, c.err)
		}
		wantNoFilterState(t, temp)
	}
}

func TestFilterRefusesToReadItsOutput(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	status := run(t.Context(), []string{"filter", "--id", "value", file.Name()}, &console{out: file, err: &stderr})
	if err := file.Close(); err != nil || status != exitFailed || !strings.Contains(stderr.String(), "is also the output") {
		t.Errorf("status %d and %q (%v)", status, &stderr, err)
	}
}

func TestFilterStoppedEarlyLeavesNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE} {
		t.Run(signal.String(), func(t *testing.T) {
			check := func(errs ...error) {
				t.Helper()
				if err := errors.Join(errs...); err != nil {
					t.Fatal(err)
				}
			}
			var stderr strings.Builder
			temp := t.TempDir()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "filter", "--id", "value", "--temp-dir", temp)
			cmd.Env, cmd.Stderr = append(os.Environ(), beKdedup+"=1", "GORACE=atexit_sleep_ms=0"), &stderr
			in, inErr := cmd.StdinPipe()
			out, outErr := cmd.StdoutPipe()
			check(inErr, outErr, cmd.Start())
			_, inErr = io.WriteString(in, "first\n")
			_, outErr = bufio.NewReader(out).ReadString('\n')
			check(inErr, outErr)

			wantStatus, wantErr := exitFailed, "read 1, kept 1, dropped 0\nerror: interrupted before the end of the input; the output is incomplete\n"
			if signal == syscall.SIGPIPE {
				wantStatus, wantErr = 0, ""
				check(out.Close())
				_, inErr = io.WriteString(in, "second\n")
				check(inErr)
			} else {
				check(cmd.Process.Signal(signal))
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != wantStatus || stderr.String() != wantErr {
				t.Errorf("%v and %q, want status %d and %q", err, &stderr, wantStatus, wantErr)
			}
			wantNoFilterState(t, temp)
		})
	}
}
