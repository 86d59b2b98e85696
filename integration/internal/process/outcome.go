package process

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// errorPatience is shorter than other waits, because an error must not hide behind minutes of retries.
const errorPatience = 30 * time.Second

// WantSuccess waits for exit status 0.
func (p *Process) WantSuccess() *Process {
	p.t.Helper()
	p.wantExit(0, await.Patience)
	return p
}

// WantFailure waits for exit status 1, with an error that has all the given words.
func (p *Process) WantFailure(words ...string) {
	p.t.Helper()
	p.wantError(1, words)
}

// WantWrongUsage waits for exit status 2, with an error that has all the given words.
func (p *Process) WantWrongUsage(words ...string) {
	p.t.Helper()
	p.wantError(2, words)
}

func (p *Process) wantError(status int, words []string) {
	p.t.Helper()
	p.wantExit(status, errorPatience)
	_, message, found := strings.Cut("\n"+p.Log(), "\nerror: ")
	if !found {
		p.t.Fatal(`no line of stderr begins with "error: "`)
	}
	for _, word := range words {
		if !strings.Contains(message, word) {
			p.t.Errorf("the error does not mention %q: %s", word, message)
		}
	}
}

// Logged counts the lines of stderr that have all the given words.
func (p *Process) Logged(words ...string) int {
	count := 0
	for line := range strings.Lines(p.Log()) {
		if HasAll(line, words) {
			count++
		}
	}
	return count
}

// HasAll reports whether a line has all the given words.
func HasAll(line string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
}

// WantLogged requires a line of stderr that has all the given words.
func (p *Process) WantLogged(words ...string) {
	p.t.Helper()
	if p.Logged(words...) == 0 {
		p.t.Errorf("no line of the log has %q", words)
	}
}

// Summary is what `kdedup run --json` prints at exit.
type Summary struct {
	Read         int `json:"read"`
	Kept         int `json:"kept"`
	Dropped      int `json:"dropped"`
	DeadLettered int `json:"dead_lettered"`
	Skipped      int `json:"skipped"`
	NoID         int `json:"no_id"`
	Late         int `json:"late"`
	Tombstones   int `json:"tombstones"`
	Repaired     int `json:"repaired"`
	Replayed     int `json:"replayed"`
	Unsure       int `json:"unsure"`
	Unexpected   int `json:"unexpected"`
}

// Summary decodes the stdout of a process that has exited, and checks that the counts add up.
func (p *Process) Summary() Summary {
	p.t.Helper()
	s := Result[Summary](p)
	if s.Read != s.Kept+s.Dropped+s.DeadLettered+s.Skipped || s.NoID+s.Late+s.Tombstones > s.Kept+s.DeadLettered {
		p.t.Errorf("the summary does not add up: %+v", s)
	}
	return s
}

// WantCertain requires that a member which has exited neither sent a record in doubt nor saw one too many.
func (p *Process) WantCertain() {
	p.t.Helper()
	if s := p.Summary(); s.Unsure+s.Unexpected > 0 {
		p.t.Errorf("the summary is %+v, want none unsure or unexpected", s)
	}
}

// Result decodes what a process that has exited printed for --json.
func Result[T any](p *Process) (result T) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.Stdout()), &result); err != nil {
		p.t.Fatalf("stdout is not one JSON object of the expected shape: %v", err)
	}
	return result
}

// WantPrinted requires all the given words on stdout.
func (p *Process) WantPrinted(words ...string) {
	p.t.Helper()
	for _, word := range words {
		if !strings.Contains(p.Stdout(), word) {
			p.t.Errorf("stdout does not mention %q", word)
		}
	}
}
