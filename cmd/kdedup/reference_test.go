package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var update = flag.Bool("update", false, "rewrite docs/flags.md")

const referenceHead = "# Flags\n\n" +
	"[Configuration](configuration.md) says how to give these by variable or in a file. One marked † is taken from the command line only.\n" +
	"`go test ./cmd/kdedup -run TestFlagReference -update` writes this page from the command's help.\n"

func flagTable(title, intro string, flags []*kong.Flag) string {
	if len(flags) == 0 {
		return ""
	}
	table := fmt.Sprintf("\n## %s\n\n%s\n\n| Flag | Meaning |\n|---|---|\n", title, intro)
	for _, f := range flags {
		name, meaning := "`--"+f.Name+"`", f.Help
		if !f.IsBool() && f.PlaceHolder != "" {
			name = "`--" + f.Name + " " + f.PlaceHolder + "`"
		}
		if perCall(f) {
			name += " †"
		}
		if f.Required {
			meaning += " Required."
		} else if f.HasDefault {
			meaning += " Default: `" + f.Default + "`."
		}
		table += fmt.Sprintf("| %s | %s |\n", strings.ReplaceAll(name, "|", `\|`), strings.ReplaceAll(meaning, "|", `\|`))
	}
	return table
}

func TestFlagReference(t *testing.T) {
	const path = "../../docs/flags.md"
	parser, known := newParser(new(commands))
	page := referenceHead + flagTable("Every command", "These go before or after its name.", parser.Model.Flags)
	var groups []string
	grouped, takers := map[string][]*kong.Flag{}, map[string][]string{}
	for _, command := range parser.Model.Children {
		var own []*kong.Flag
		for _, f := range command.Flags {
			if f.Group == nil {
				own = append(own, f)
				continue
			}
			group := f.Group.Title
			groups, takers[group] = append(groups, group), append(takers[group], "`"+command.Name+"`")
			if findFlag(grouped[group], f.Name) == nil {
				grouped[group] = append(grouped[group], f)
			}
		}
		page += flagTable("`"+command.Name+"`", command.Help, own)
	}
	for _, group := range slices.Compact(slices.Sorted(slices.Values(groups))) {
		page += flagTable(group, "For "+strings.Join(slices.Compact(takers[group]), ", ")+".", grouped[group])
	}
	page += "\n## Secrets\n\nThese have no flag.\n\n| Variable | Meaning |\n|---|---|\n"
	for _, secret := range known.secrets {
		if row := fmt.Sprintf("| `%s` | %s |\n", variableOf(secret), secret.Help); !strings.Contains(page, row) {
			page += row
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != page {
		t.Errorf("docs/flags.md is out of date (%v); run: go test ./cmd/kdedup -run TestFlagReference -update", err)
	}
}

func TestTheManualUsesRealFlags(t *testing.T) {
	parser, known := newParser(new(commands))
	pages, _ := filepath.Glob("../../docs/*.md")
	flagName := regexp.MustCompile("[ `]--([a-z][a-z-]*)")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		check := func(pattern string, flags []*kong.Flag) {
			for _, use := range regexp.MustCompile(pattern).FindAllString(string(text), -1) {
				for _, name := range flagName.FindAllStringSubmatch(use, -1) {
					if findFlag(slices.Concat(parser.Model.Flags, flags), name[1]) == nil {
						t.Errorf("%s: there is no --%s for %q", page, name[1], use)
					}
				}
			}
		}
		for _, command := range parser.Model.Children {
			check("(kdedup |`)"+command.Name+" (\\\\\n|[^`|\n])*", command.Flags)
		}
		if filepath.Base(page) != "benchmarks.md" { // which has the benchmark's own
			check("(?m)^\\| `--[^|]*", known.flags())
		}
	}
}
