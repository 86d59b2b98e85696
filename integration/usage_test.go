package integration

import (
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/broker"
)

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	// With no broker to reach, a fault that is not caught up front ends in status 1.
	to := "--brokers " + broker.Unreachable(t)
	topics := to + " --input a --output b"
	valid := topics + " --id key"
	for _, c := range []struct{ name, flags, mention string }{
		{"no input", to + " --output b --id key", "input"},
		{"no output", to + " --input a --id key", "output"},
		{"output is input", to + " --input a --output a --id key", "output"},
		{"no id", topics, "--id"},
		{"unknown kind of id", topics + " --id jsno:id", "jsno"},
		{"broken path", topics + " --id json:items[", "items["},
		{"unknown flag", valid + " --windw 1h", "--windw"},
		{"window with no unit", valid + " --window 60", "window"},
		{"window of zero", valid + " --window 0s", "window"},
		{"negative window", valid + " --window=-1h", "window"},
		{"unknown scope", valid + " --scope world", "scope"},
		{"unknown start", valid + " --start yesterday", "yesterday"},
		{"start from no group", valid + " --start group:", "start"},
		{"unknown no-id", valid + " --no-id drop", "no-id"},
		{"skip with no offset", valid + " --skip 3", "skip"},
		{"skip backwards", valid + " --skip 0:9-3", "skip"},
		{"negative lanes", valid + " --lanes=-1", "lanes"},
		{"negative session", valid + " --session-timeout=-1s", "session"},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := launch(t, append([]string{binaries.Checked, "run", "--state-dir", newStateDir(t)}, strings.Fields(c.flags)...)...)
			run.WantWrongUsage(c.mention)
			if run.Stdout() != "" {
				t.Errorf("stdout is for results, but has %q", run.Stdout())
			}
		})
	}
}
