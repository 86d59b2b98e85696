package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestOnlyTheFirstLinesPassTheCheck(t *testing.T) {
	input, err := writeLines(filepath.Join(t.TempDir(), "in"), workload.Spec{Duplicates: 0.5}, 20_000)
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(input.path)
	if err != nil {
		t.Fatal(err)
	}
	var firsts []string
	for line := range strings.Lines(string(text)) {
		if !slices.Contains(firsts, line) {
			firsts = append(firsts, line)
		}
	}
	right, rest := strings.Join(firsts, ""), strings.Join(firsts[1:], "")
	for name, test := range map[string]struct {
		output            string
		inOrder, anyOrder bool
	}{
		"right":     {right, true, true},
		"reordered": {rest + firsts[0], false, true},
		"copied":    {string(text), false, false},
		"one lost":  {rest, false, false},
		"respelt":   {" " + right, false, false},
	} {
		path := filepath.Join(t.TempDir(), "out")
		if err := os.WriteFile(path, []byte(test.output), 0o600); err != nil {
			t.Fatal(err)
		}
		if inOrder, anyOrder := input.check(path, false), input.check(path, true); (inOrder == nil) != test.inOrder || (anyOrder == nil) != test.anyOrder {
			t.Errorf("%s: in order %v, in any order %v", name, inOrder, anyOrder)
		}
	}
}
