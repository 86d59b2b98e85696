package pipeline

import (
	"errors"
	"strings"
	"testing"
)

func TestJobsThatWouldSpoilEachOtherAreRefused(t *testing.T) {
	elsewhere := []string{"b:1"}
	for want, second := range map[string]Config{
		"has that group too":  {Input: "c", Output: "d", Group: "kdedup-a-b"},
		`writes to "b" too`:   {Input: "c", Output: "d", DeadLetter: "b"},
		`writes to "dead"`:    {Input: "c", Output: "dead"},
		"output of its own":   {Input: "c", Output: "b"},
		"go round for ever":   {Input: "b", Output: "a"},
		"JobsConfig.Memory":   {Input: "c", Output: "d", Memory: 64 << 20},
		"--lanes is -1":       {Input: "c", Output: "d", Lanes: -1},
		"ok: one input":       {Input: "a", Output: "d", DeadLetter: "dead"},
		"ok: a chain":         {Input: "b", Output: "c"},
		"ok: another cluster": {Input: "c", Output: "b", Brokers: elsewhere},
	} {
		configs := []Config{{Input: "a", Output: "b", DeadLetter: "dead"}, second}
		for i := range configs {
			configs[i].ID, configs[i].StateDir = []string{"key"}, t.TempDir()
			if configs[i].Brokers == nil {
				configs[i].Brokers = []string{"a:1"}
			}
		}
		_, err := NewJobs(JobsConfig{Jobs: configs})
		var fault *JobError
		if strings.HasPrefix(want, "ok") {
			if err != nil {
				t.Errorf("%s: %v", want, err)
			}
		} else if !errors.As(err, &fault) || fault.Index != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q of the second job", err, want)
		}
	}
}
