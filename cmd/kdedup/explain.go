package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/admin"
)

type explainCommand struct {
	groupFlags
	registryFlags
	Position string   `arg:"" optional:"" name:"partition:offset" help:"A record of the input."`
	Value    []string `sep:"none" env:"-" placeholder:"ID" help:"Ask about an id instead. Repeat it for each part of a composite one."`
	Payload  bool     `env:"-" help:"Also print the record's value."`
	JSON     bool     `help:"Print the explanation as one JSON object."`
}

func (*explainCommand) Help() string {
	return `Reads the group's log in Kafka, so it works from any machine, whether the group is running or not.

Examples:

  kdedup explain --brokers localhost:9092 --group kdedup-orders-unique 3:18250
  kdedup explain --brokers localhost:9092 --group kdedup-orders-unique --value 0b5e0b1c-7d0f-4a5e-9a57-2f6f3c1d8e44`
}

func (c *explainCommand) Run(ctx context.Context, con *console) error {
	question := admin.Question{ID: c.Value, WithPayload: c.Payload, Registry: c.registry()}
	if (c.Position == "") == (len(c.Value) == 0) {
		return usageError{errors.New("give either PARTITION:OFFSET or --value ID")}
	}
	if c.Position != "" {
		var at pipeline.Skip
		if at.UnmarshalText([]byte(c.Position)) != nil || at.From != at.To {
			return usageError{fmt.Errorf("%q is not PARTITION:OFFSET, such as 3:18250", c.Position)}
		}
		question.Position, question.ID = dedup.Origin{Partition: at.Partition, Offset: at.From}, nil
	}
	var answer *admin.Explanation
	err := c.withGroup(ctx, con, func(g *admin.Group, progress func(done, total int64)) (err error) {
		question.Progress = progress
		answer, err = g.Explain(ctx, question)
		return err
	})
	switch {
	case errors.As(err, &admin.QuestionError{}):
		return usageError{err}
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(con.out).Encode(answer)
	}
	return c.print(con, answer)
}

func (c *explainCommand) print(con *console, answer *admin.Explanation) error {
	table := newTable(con.out)
	if c.Position != "" {
		fmt.Fprintf(table, "record\t%s%s\n", c.Position, at(answer.Time))
	}
	if answer.ID != nil {
		fmt.Fprintf(table, "id\t%s\n", strings.Trim(fmt.Sprintf("%q", answer.ID), "[]"))
	}
	fmt.Fprintf(table, "verdict\t%s: %s\n", strings.ReplaceAll(string(answer.Verdict), "_", " "), answer.Reason)
	for _, kept := range answer.Kept {
		fmt.Fprintf(table, "kept copy\t%d:%d of the %s%s\n", kept.Partition, kept.Offset, kept.Topic, at(kept.Time))
	}
	if answer.Payload != nil {
		fmt.Fprintf(table, "value\t%q\n", *answer.Payload)
	}
	return table.Flush()
}

func at(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return ", at " + t.Format("2006-01-02T15:04:05.000Z07:00")
}
