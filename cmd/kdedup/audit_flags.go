package main

import (
	"fmt"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/audit"
)

// auditFlags are those that scan and verify share.
type auditFlags struct {
	clusterFlags
	Input string `required:"" placeholder:"TOPIC" help:"The topic that a run reads."`
	ruleFlags
	MaxCopies pipeline.Copies `placeholder:"N|unlimited" help:"The run's limit on how often an id may be dropped within the window, with payloads that keep differing, before it is overused and counts as no id (default: 1000)."`

	TempDir string `placeholder:"DIR" help:"Where the temporary files go (default: the system's directory for them). It should be on a disk, not in memory."`
	JSON    bool   `help:"Print the report as one JSON object."`
}

// config returns a config that shows progress, and a function that removes the bar.
func (f *auditFlags) config(con *console) (config audit.Config, removeBar func()) {
	screen := newScreen(con.err)
	return audit.Config{
		Brokers: f.Brokers, Security: f.security(), Input: f.Input, ID: f.ID, Window: time.Duration(f.Window), Scope: pipeline.Scope(f.Scope),
		MaxCopies: f.MaxCopies, Registry: f.registry(), TempDir: f.TempDir, Progress: screen.show, Logger: screen.logger(),
	}, screen.removeBar
}

// describeRule is a report's reminder of what it took a duplicate to be.
func (f *auditFlags) describeRule(scope pipeline.Scope) string {
	return fmt.Sprintf("window %s, %s scope", dedup.FormatWindow(time.Duration(f.Window)), scope)
}

// timeFlag is a time in RFC 3339, a date, which stands for midnight UTC, or a duration before now.
type timeFlag time.Time

func (t *timeFlag) UnmarshalText(text []byte) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, string(text)); err == nil {
			*t = timeFlag(parsed)
			return nil
		}
	}
	ago, err := dedup.ParseWindow(string(text))
	if err != nil || ago == dedup.Forever {
		return fmt.Errorf("%q is not a time with its zone such as 2027-01-31T08:00:00Z, a date, or a time ago such as 90m or 7d", text)
	}
	*t = timeFlag(time.Now().Add(-ago))
	return nil
}
