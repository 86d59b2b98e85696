package main

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/kdedup/kdedup/pipeline"
)

const sharedSettings = "brokers: a:1\ninput: in\noutput: out\ngroup: g\nid: json:id\n"

// parseWith parses a command line beside kdedup.yaml and some NAME=VALUE variables.
func parseWith(t *testing.T, file, variables, args string) (*commands, error) {
	t.Helper()
	cli, _, err := parseKnowing(t, file, variables, args)
	return cli, err
}

func parseKnowing(t *testing.T, file, variables, args string) (*commands, *settings, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("kdedup.yaml", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	for entry := range strings.FieldsSeq("KDEDUP_CONFIG=kdedup.yaml " + variables) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	cli := new(commands)
	parser, known := newParser(cli)
	_, err := parser.Parse(strings.Fields(args))
	return cli, known, err
}

func TestFlagOverVariableOverSectionOverFile(t *testing.T) {
	const top = sharedSettings + "window: 1h\n"
	const section = top + "run:\n  window: 2h\n"
	for _, c := range []struct {
		file, variables, flags string
		hours                  float64
	}{
		{sharedSettings, "", "", 24},
		{top, "", "", 1},
		{top, "KDEDUP_WINDOW=", "", 1},
		{top, "KDEDUP_CONFIG=absent", "--config kdedup.yaml", 1},
		{top + "scan:\n  window: 2h\n", "", "", 1},
		{section, "", "", 2},
		{section, "KDEDUP_WINDOW=3h", "", 3},
		{section, "KDEDUP_WINDOW=3h", "--window 4h", 4},
	} {
		t.Run("", func(t *testing.T) {
			cli, err := parseWith(t, c.file, c.variables, "run "+c.flags)
			if got := time.Duration(cli.Run.Window); err != nil || got.Hours() != c.hours {
				t.Errorf("%+v gives %v (%v)", c, got, err)
			}
		})
	}
}

func TestAFileMeansWhatItsFlagsDo(t *testing.T) {
	const file = `# Topics that YAML would take for a number and a truth value.
brokers: ["a:1,b:2", c:3]
input: 007
output: no
id:
  - header:ce_id,json:id
  - json:items[0].sku
window: &long 7d
start: 2027-01-31T08:00:00Z
skip: [0:15, 1:2-3]
lanes: 8
memory: 64MiB
append: true
json: false
state-dir: ~/state
scan: {since: *long}
`
	want, err := parseWith(t, "", "HOME=/home/u", "run --brokers a:1,b:2,c:3 --input 007 --output no --id header:ce_id,json:id --id json:items[0].sku "+
		"--window 7d --start 2027-01-31T08:00:00Z --skip 0:15,1:2-3 --lanes 8 --memory 64MiB --append --state-dir /home/u/state")
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	for name, saved := range map[string]string{
		"plain": file, "CRLF": strings.ReplaceAll(file, "\n", "\r\n"), "BOM": "\ufeff" + file, "UTF-16": utf16, "marked": "---\n" + file + "---\n",
	} {
		if got, err := parseWith(t, saved, "", "run"); err != nil || !reflect.DeepEqual(got.Run, want.Run) {
			t.Errorf("%s gives %+v (%v), want %+v", name, got.Run, err, want.Run)
		}
	}
	if got, err := parseWith(t, file, "", "run --id key"); err != nil || fmt.Sprint(got.Run.ID) != "[key]" {
		t.Errorf("--id gives %v (%v), want it to replace the file's list", got.Run.ID, err)
	}
}

func TestOneFileServesEveryCommand(t *testing.T) {
	for _, args := range []string{"run", "status", "explain 0:1", "rebuild", "delete", "scan", "verify", "filter", "demo"} {
		if _, err := parseWith(t, sharedSettings+"metrics-addr: :9090\ntop: 3\n", "KDEDUP_STATE_DIR=/state", args); err != nil {
			t.Errorf("%s: %v", args, err)
		}
	}
}

// A run's "latest" would make a rebuild that has lost the group's positions pass over the unread input.
func TestRebuildDoesNotTakeTheRunsStart(t *testing.T) {
	cli, err := parseWith(t, sharedSettings+"start: latest\nno-id: dead-letter\n", "", "rebuild")
	if err != nil || cli.Rebuild.Start != (pipeline.Start{}) || cli.Rebuild.NoID != "" {
		t.Errorf("it has %v and %q (%v)", cli.Rebuild.Start, cli.Rebuild.NoID, err)
	}
}

func TestRefusedSettings(t *testing.T) {
	for _, c := range []struct{ line, variables, want string }{
		{"windw: 1h", "", `kdedup.yaml:6: unknown setting "windw"; the nearest is "window"`},
		{"state_dir: x", "", `the nearest is "state-dir"`},
		{"verfy: {list: 1}", "", `the nearest is "verify"`},
		{"scan:\n  tpo: 1", "", `kdedup.yaml:7: unknown setting "tpo"`},
		{"scan: {output: x}", "", `scan has no setting "output"`},
		{"scan: 1", "", "want a NAME: VALUE"},
		{"id: key", "", "id is set on line 5 too"},
		{"---\nid: key", "", "id is set on line 5 too"},
		{"window: 60", "", "kdedup.yaml:6: "},
		{"skip:\n- 0:1\n- 3", "", "kdedup.yaml:8: "},
		{"window:", "", "it has no value"},
		{"window: [1h, 2h]", "", "want one value"},
		{"run: {id: [json: id]}", "", "want one value"},
		{"window: 1h\n\tlanes: 2", "", "not valid YAML"},
		{"yes: true", "", "pass --yes"},
		{"sasl-password: hunter2", "", "set KDEDUP_SASL_PASSWORD"},
		{"sasl-password: hunter2: x", "", "not valid YAML"},
		{strings.Repeat("#", maxConfigBytes), "", "over 1 MiB"},
		{"", "KDEDUP_CONFIG=absent", "no such file"},
		{"", "KDEDUP_SASL_PASWORD=hunter2", "unknown variable KDEDUP_SASL_PASWORD; the nearest is KDEDUP_SASL_PASSWORD"},
		{"", "KDEDUP_METRICS_PORT=9090", "the nearest is KDEDUP_METRICS_ADDR"},
		{"", "KDEDUP_YES=true", "pass --yes"},
	} {
		t.Run("", func(t *testing.T) {
			_, err := parseWith(t, sharedSettings+c.line, c.variables, "run")
			if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("%.40q %s gives %q, want %q and no secret", c.line, c.variables, got, c.want)
			}
		})
	}
}

func TestAFlagThatTakesOneValueIsRefusedTwice(t *testing.T) {
	for args, names := range map[string]string{
		"run --input a --input b":                           "input",
		"run --window=1h --lanes 2 --window 1h --lanes 3":   "window lanes",
		"--config a run --config b":                         "config",
		"run --append --append=false":                       "append",
		"scan --input a --input b":                          "input",
		"verify --output a --output b":                      "output",
		"status --group a --group b":                        "group",
		"explain --group a --group b":                       "group",
		"rebuild --group a --group b":                       "group",
		"delete --group a --group b":                        "group",
		"filter --approximate 1e-6 file --approximate 1e-9": "approximate",
	} {
		var stderr strings.Builder
		status := run(t.Context(), strings.Fields(args), &console{out: &stderr, err: &stderr})
		for name := range strings.FieldsSeq(names) {
			if status != exitUsage || !strings.Contains(stderr.String(), "--"+name+" is given 2 times") {
				t.Errorf("%s: status %d and %q, want --%s named", args, status, &stderr, name)
			}
		}
	}
}

func TestListsAndSwitchesMayBeRepeated(t *testing.T) {
	cli, err := parseWith(t, sharedSettings, "",
		"run --id key --id value --brokers a:1 --brokers b:2 --skip 0:1 --skip 0:2 --append --append")
	if err != nil || !reflect.DeepEqual(cli.Run.ID, []string{"key", "value"}) {
		t.Errorf("the id is %q (%v)", cli.Run.ID, err)
	}
}

func TestVariablesOfKubernetesServicesAreIgnored(t *testing.T) {
	for _, service := range []string{"KDEDUP", "KDEDUP_METRICS", "KDEDUP_ORDERS_2"} {
		variables := strings.ReplaceAll("@_SERVICE_HOST=10.0.0.1 @_SERVICE_PORT=80 @_SERVICE_PORT_HTTP_METRICS=80 @_PORT=tcp://10.0.0.1:80 "+
			"@_PORT_80_TCP=tcp://10.0.0.1:80 @_PORT_80_TCP_PROTO=tcp @_PORT_80_TCP_PORT=80 @_PORT_53_UDP_ADDR=10.0.0.1", "@", service)
		if _, err := parseWith(t, sharedSettings, variables, "run"); err != nil {
			t.Error(err)
		}
	}
}

func TestASecretComesOnlyFromTheEnvironment(t *testing.T) {
	if cli, err := parseWith(t, sharedSettings, "KDEDUP_SASL_PASSWORD=hunter2", "status"); err != nil || cli.Status.security().Password != "hunter2" {
		t.Errorf("the variable was not read (%v)", err)
	}
	if _, err := parseWith(t, sharedSettings, "", "status --sasl-password=hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the flag gives %v, want a refusal that does not repeat it", err)
	}
}

func TestTheBudgetFollowsTheLimit(t *testing.T) {
	for limit, want := range map[memoryLimit]int{32 << 20: 16 << 20, 224 << 20: 56 << 20, 1 << 62: pipeline.DefaultMemory} {
		if got := limit.budget(); got != want {
			t.Errorf("a limit of %d gives %d, want %d", limit, got, want)
		}
	}
}
