package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func printed(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if status := run(t.Context(), args, &console{out: &out, err: &out}); status != 0 {
		t.Fatalf("%v: status %d and %q", args, status, &out)
	}
	return out.String()
}

func TestCompletion(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("events.jsonl", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"kdedup r":                    "rebuild run",
		"kdedup run --sasl-p":         "--sasl-password-file",
		"kdedup run --scope ":         "partition topic",
		"kdedup status --config ev":   "events.jsonl",
		"kdedup filter --id value ev": "events.jsonl",
		"kdedup completion ":          "bash fish zsh",
	} {
		t.Setenv("COMP_LINE", line)
		if got := slices.Sorted(strings.FieldsSeq(printed(t, "kdedup"))); strings.Join(got, " ") != want {
			t.Errorf("%q completes to %q, want %s", line, got, want)
		}
	}
}

func TestVersion(t *testing.T) {
	version = "v1.2.3"
	defer func() { version = "" }()
	if got := printed(t, "--version"); !strings.HasPrefix(got, "kdedup v1.2.3 go1.") {
		t.Errorf("--version prints %q", got)
	}
}
