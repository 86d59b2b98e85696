package simulation

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/overlay"
)

// mutation takes one rule of the design away.
type mutation struct {
	name string
	// want is the breach that must follow, in some history with this weather.
	want    kind
	weather string
	// seed is where the search begins. It only saves time: a change to the engine or the model may change every
	// history, and the test's log then has the seeds to write here.
	seed uint64
	// edits take effect where their word BROKEN is true. Each keeps the text that it looks for, so that others find it too.
	edits []overlay.Edit
}

// unless makes a condition false.
func unless(file, condition string) overlay.Edit {
	return replace(file, condition, "("+condition+") && !BROKEN")
}

// before runs code in front of a statement.
func before(file, statement, code string) overlay.Edit {
	return replace(file, statement, "if BROKEN {\n"+code+"\n}\n"+statement)
}

// after runs code behind a statement.
func after(file, statement, code string) overlay.Edit {
	return replace(file, statement, statement+"\nif BROKEN {\n"+code+"\n}\n")
}

// instead runs code in place of a statement.
func instead(file, statement, code string) overlay.Edit {
	return replace(file, statement, "if BROKEN {\n"+code+"\n} else {\n"+statement+"\n}")
}

// declare adds fields to a struct.
func declare(file, text, more string) overlay.Edit {
	return replace(file, text, text+"\n"+more)
}

func replace(file, sound, broken string) overlay.Edit {
	return overlay.Edit{File: file, Old: sound, New: broken}
}

func add(file, text string) overlay.Edit { return overlay.Edit{File: file, New: text} }

func edits(list ...overlay.Edit) []overlay.Edit { return list }

const ruleVariable = "KDEDUP_BROKEN_RULE"

// smallParts is no broken rule. It has most commits take several records, which only huge ones otherwise do.
var smallParts = overlay.Edit{File: "../lane/writer.go", Old: "const partBytes = spec.InternalBatchLimit - 1<<10", New: `
var partBytes = func() int {
	if len(brokenRule) > 1 && brokenRule[:2] == "2 " {
		return 48
	}
	return spec.InternalBatchLimit - 1<<10
}()`}

// buildBreakable builds the simulation once, with every rule's edits. An environment variable chooses among them.
func buildBreakable(t *testing.T) (program string) {
	all, switches := edits(smallParts), map[string]bool{}
	for _, rule := range mutations {
		for _, edit := range rule.edits {
			edit.File, edit.New = "../"+edit.File, strings.ReplaceAll(edit.New, "BROKEN", fmt.Sprintf("(brokenRule == %q)", rule.name))
			all, switches[filepath.Dir(edit.File)] = append(all, edit), true
		}
	}
	for dir := range switches {
		text := fmt.Sprintf("package %s\nimport \"os\"\nvar brokenRule = os.Getenv(%q)", filepath.Base(dir), ruleVariable)
		all = append(all, overlay.Edit{File: filepath.Join(dir, "broken.go"), New: text})
	}
	dir := t.TempDir()
	plan, err := overlay.Write(dir, all...)
	if err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(dir, "simulation.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-race=false", "-vet=off", "-overlay", plan, "-o", program, ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: update the edits\n%s", err, output)
	}
	return program
}

func runBroken(t *testing.T, program, rule string, flags ...string) (output []byte, err error) {
	command := exec.CommandContext(t.Context(), program, append(flags, "-test.run=^TestTheContractHolds$")...)
	command.Env = append(os.Environ(), ruleVariable+"="+rule)
	return command.CombinedOutput()
}

// TestEachBrokenRuleIsCaught shows that the simulation can fail, and that each rule is needed.
func TestEachBrokenRuleIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the simulation again")
	}
	program := buildBreakable(t)
	t.Run("none, with commits in small parts", func(t *testing.T) {
		if output, err := runBroken(t, program, "2 none", "-seeds=150", "-weather=-long-commits"); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
	for _, rule := range mutations {
		t.Run(rule.name, func(t *testing.T) {
			flags := []string{"-weather=only," + rule.weather, "-breach=" + string(rule.want)}
			output, _ := runBroken(t, program, rule.name, append(flags, fmt.Sprint("-first=", rule.seed), "-seeds=20000")...)
			caught := regexp.MustCompile(`seed (\d+): ` + string(rule.want) + `: .{0,100}`).FindSubmatch(output)
			if caught == nil {
				t.Fatalf("no seed ends as %q:\n%s", rule.want, output)
			}
			t.Logf("%s", caught[0])
			if output, err := runBroken(t, program, "", flags[0], "-first="+string(caught[1]), "-seeds=1"); err != nil {
				t.Errorf("the seed fails with the rule in force too:\n%s", output)
			}
		})
	}
}
