package main

import (
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryScenarioHasValidDefaults(t *testing.T) {
	for _, name := range []string{"drain", "latency", "pause", "cost", "idle", "tools"} {
		parsed, err := kong.Must(new(commandLine), defaults).Parse([]string{name})
		if err != nil {
			t.Fatal(err)
		}
		o := selected(parsed).settings()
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
