package main

import (
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryScenarioHasValidDefaults(t *testing.T) {
	for _, name := range []string{"drain", "shapes", "latency", "pause", "recovery", "cost", "scale", "unfiltered", "idle", "tools"} {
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
