package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kdedup/kdedup/pipeline/audit"
)

type scanCommand struct {
	auditFlags
	Since    timeFlag `placeholder:"TIME" help:"Begin each partition at its first record from this time on: 2027-01-31T08:00:00Z, a date, or a time ago such as 7d."`
	Until    timeFlag `placeholder:"TIME" help:"End each partition before its first record from this time on."`
	Limit    int64    `placeholder:"N" help:"Read at most this many records, the same share of each partition."`
	Top      int      `default:"10" help:"How many of the most repeated ids to list."`
	Payloads bool     `help:"Show an id even if it is a record's whole value."`
}

func (*scanCommand) Help() string {
	return `It joins no group and writes nothing to Kafka. Temporary files take about 115 bytes a record.

Examples:

  kdedup scan --brokers localhost:9092 --input orders --id json:id
  kdedup scan --brokers localhost:9092 --input orders --id json:id --window 1h --since 7d
  kdedup scan --brokers localhost:9092 --input events --id header:ce_id --limit 1000000 --json`
}

func (c *scanCommand) Run(ctx context.Context, con *console) error {
	shared, removeBar := c.config(con)
	config := audit.ScanConfig{
		Config: shared, Since: time.Time(c.Since), Until: time.Time(c.Until), Limit: c.Limit, Top: c.Top, Payloads: c.Payloads,
	}
	if err := config.Validate(); err != nil {
		return usageError{err}
	}
	report, err := audit.Scan(ctx, config)
	if removeBar(); err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(con.out).Encode(report)
	}
	return c.print(con.out, report)
}
