package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryScenarioHasValidDefaults(t *testing.T) {
	for _, name := range []string{"drain", "shapes", "latency", "pause", "recovery", "cost", "scale", "unfiltered", "idle", "idle-jobs", "tools"} {
		parsed, err := kong.Must(new(commandLine), defaults).Parse([]string{name})
		if err != nil {
			t.Fatal(err)
		}
		o := selected(parsed).(interface{ settings() *options }).settings()
		if err := o.validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, contestant := range o.Contestants {
			if _, ok := contestants[contestant]; !ok {
				t.Errorf("%s: no contestant is called %s", name, contestant)
			}
		}
	}
}

func TestABaselineRunsBesideEachKdedup(t *testing.T) {
	o := options{Contestants: []string{"kdedup-topic-3", streams}, Baseline: "old"}
	var got []string
	for name, c := range o.lineUp() {
		got = append(got, fmt.Sprint(name, " ", c.members, " ", c.transactional()))
	}
	if want := []string{"kdedup-topic-3 3 false", "baseline-topic-3 3 true", "streams 1 true"}; !slices.Equal(got, want) {
		t.Errorf("the line-up is %q, want %q", got, want)
	}
}
