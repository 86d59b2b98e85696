package simulation

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/kdedup/kdedup/integration/overlay"
)

// brokenRules are edits to the product, each of which takes away one rule of the design.
var brokenRules = []struct{ rule, file, sound, broken, fault string }{
	{"an offset is decided once", "../claim/account.go",
		"events := eventsFrom(c.Events, a.Undecided)", "events := c.Events", "lost|malformed|cut short"},
	{"a claim that leaves a gap is ignored", "../claim/account.go",
		"if c.From > a.Undecided {", "if false {", "repeated"},
	{"the undecided offset rises to the committed one", "../claim/account.go",
		"a.Undecided = max(a.Undecided, a.Floor)", "", "stuck|zombie"},
	{"drops are logged with the ids", "../claim/account.go",
		"Drops: dropsFrom(a.Drops, undecided)}", "}", "repeated"},
	{"an answer that leaves a gap is ignored", "../claim/asker.go",
		"if answer.From > a.answered {", "if false {", "repeated"},
	{"a claim spans the stretches with no ids before it", "../claim/asker.go",
		"From: a.asked,", "From: events[0].Origin.Offset,", "stuck"},
	{"drops are kept until the worker has committed", "../claim/asker.go",
		"claims[i].Committed = a.committed", "claims[i].Committed = a.answered", "stuck|zombie"},
	{"answers cover committed decisions only", "../lane/commit.go",
		"p.waiting {\n\t\t\tif answer, ok := l.committed.Accounts", "slices.Concat(p.waiting, l.work.waiting) {\n\t\t\tif answer, ok := l.work.accounts", "lost|repeated|untrue"},
	{"local verdicts are accounted for too, against stale claims", "../lane/work.go",
		"account.Raise(to)", "account.Raise(to); delete(l.work.logged, partition)", "lost|untrue"},
	{"a generation begins with all accounts", "../lane/commit.go",
		"positions, accounts = w.positions, w.allAccounts()", "positions = w.positions", "lost|untrue"},
	{"a generation begins with all positions", "../lane/commit.go",
		"positions, accounts = w.positions, w.allAccounts()", "accounts = w.allAccounts()", "reordered|stuck|zombie"},
	{"an abort drops its ids", "../../../dedup/store.go",
		"g.table.Rollback(s.committed.mark)", "", "lost"},
	{"a forgotten tombstone still resets its key", "../../../dedup/tombstone.go",
		"since = min(forgotten+1, before.Offset)", "_ = forgotten", "lost"},
}

// TestEachBrokenRuleIsCaught shows that the simulation can fail, by running it on builds that lack one rule each.
func TestEachBrokenRuleIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the simulation many times")
	}
	for _, c := range brokenRules {
		t.Run(c.rule, func(t *testing.T) {
			plan, err := overlay.Write(t.TempDir(), overlay.Edit{File: c.file, Old: c.sound, New: c.broken})
			if err != nil {
				t.Fatal(err)
			}
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-race=false", "-vet=off", "-overlay", plan, "-run", "TestTheContractHolds", ".", "-seeds=1000").CombinedOutput()
			caught := regexp.MustCompile(`seed \d+: .{0,80}(` + c.fault + `)`).Find(output)
			if caught == nil {
				t.Fatalf("want a seed that fails with %s, got:\n%s", c.fault, output)
			}
			t.Logf("%s", caught)
		})
	}
}
