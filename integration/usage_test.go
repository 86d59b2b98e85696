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
	run := "run --state-dir " + newStateDir(t) + " " + to
	rebuild := "rebuild --group g --state-dir " + newStateDir(t) + " " + to
	explain := "explain --group g " + to
	topics := run + " --input a --output b"
	valid := topics + " --id key"
	for _, c := range []struct{ name, arguments, mention string }{
		{"no input", run + " --output b --id key", "input"},
		{"no output", run + " --input a --id key", "output"},
		{"output is input", run + " --input a --output a --id key", "output"},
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
		{"dead letters with no topic", valid + " --no-id dead-letter", "--dead-letter"},
		{"duplicates to the input", valid + " --duplicates a", "duplicates"},
		{"duplicates to the output", valid + " --duplicates b", "duplicates"},
		{"dead letters to the input", valid + " --dead-letter a", "dead-letter"},
		{"dead letters to the output", valid + " --dead-letter b", "dead-letter"},
		{"rebuild of no group", "rebuild " + to, "--group"},
		{"rebuild from the input", rebuild + " --input a --from a", "--from"},
		{"rebuild with a broken id", rebuild + " --id jsno:id", "jsno"},
		{"rebuild without a missing file", rebuild + " --without no-such-file", "no-such-file"},
		{"repair from no time", rebuild + " --repair-from yesterday", "yesterday"},
		{"explain nothing", explain, "--value"},
		{"explain two things", explain + " 0:1 --value a", "--value"},
		{"explain no position", explain + " 17", "17"},
		{"status of no group", "status " + to, "--group"},
		{"delete of no group", "delete --yes " + to, "--group"},
	} {
		t.Run(c.name, func(t *testing.T) {
			refused := launch(t, append([]string{binaries.Checked}, strings.Fields(c.arguments)...)...)
			refused.WantWrongUsage(c.mention)
			if refused.Stdout() != "" {
				t.Errorf("stdout is for results, but has %q", refused.Stdout())
			}
		})
	}
}
