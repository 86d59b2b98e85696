package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/pipeline/audit"
)

type verifyCommand struct {
	auditFlags
	Output     string   `required:"" placeholder:"TOPIC" help:"The topic that it writes."`
	Group      string   `placeholder:"NAME" help:"The group whose positions tell a lost record from one that is still to come. It may be another deduplicator's consumer group (default: the kdedup group that copies the input to the output)."`
	DeadLetter string   `placeholder:"TOPIC" help:"The run's dead-letter topic. The input records that it names are accounted for."`
	Since      timeFlag `placeholder:"TIME" help:"Leave out the records stamped before this time, such as a past that was written under other settings. They still count as originals."`
	Complete   bool     `help:"Require the whole input to be in the output, wherever the group stands. Without it, the records that the group has yet to read are not judged."`
	List       int      `default:"20" help:"How many findings of each kind to list. All are counted."`
}

func (*verifyCommand) Help() string {
	return `Give it the run's --id, --window, --scope and --max-copies. It reads the topics and the group's positions, and may run while the group does. It exits with 1 on any lost, repeated, reordered, altered or foreign record, if it could judge nothing, and if it cannot tell whether missing records are still to come. Temporary files take about 180 bytes an input record, and about twice that if there are faults, a topic is cut, or the output was repaired.

Examples:

  kdedup verify --brokers localhost:9092 --input orders --output orders-unique --id json:id
  kdedup verify --brokers localhost:9092 --input dump --output unique --id value --window forever --complete
  kdedup verify --brokers localhost:9092 --input orders --output orders-unique --id json:id --since 2027-01-31T08:00:00Z --json`
}

func (c *verifyCommand) Run(ctx context.Context, con *console) error {
	shared, removeBar := c.config(con)
	config := audit.VerifyConfig{
		Config: shared, Output: c.Output, Group: c.Group, DeadLetter: c.DeadLetter,
		Since: time.Time(c.Since), Complete: c.Complete, Listed: c.List,
	}
	if err := config.Validate(); err != nil {
		return usageError{err}
	}
	report, err := audit.Verify(ctx, config)
	if removeBar(); err != nil {
		return err
	}
	if c.JSON {
		err = json.NewEncoder(con.out).Encode(report)
	} else {
		err = c.print(con.out, report)
	}
	if err != nil || report.Verdict.Passed() {
		return err
	}
	if report.Verdict == audit.Wrong {
		return fmt.Errorf("topic %q breaks the contract: %s\n%s", c.Output, describeFaults(report), adviseOnFaults(report))
	}
	doubt, advice := describeDoubt(report)
	return fmt.Errorf("topic %q is not proven right: %s\n%s", c.Output, doubt, advice)
}
