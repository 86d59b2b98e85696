package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/admin"
)

type deleteCommand struct {
	groupFlags
	Yes      bool   `env:"-" help:"Do not ask."`
	StateDir string `placeholder:"DIR" help:"Where this machine caches the group's state, which is deleted too (default: kdedup in the user's cache directory)."`
	JSON     bool   `help:"Print what was deleted as one JSON object."`
}

func (*deleteCommand) Help() string {
	return `The input and the output stay. With the group go its positions and the ids that it remembers.

Examples:

  kdedup delete --brokers localhost:9092 --group kdedup-orders-unique
  kdedup delete --brokers localhost:9092 --group test-run --yes`
}

func (c *deleteCommand) Run(ctx context.Context, con *console) error {
	return c.withGroup(ctx, con, func(g *admin.Group, _ func(done, total int64)) error {
		removal, err := g.PlanRemoval(ctx)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("group %s, with its offsets and the topics %s", removal.Group, strings.Join(removal.Topics, " and "))
		if !c.Yes && !agreed(ctx, con, fmt.Sprintf("Delete %s? Its positions and ids cannot be brought back. [y/N] ", what)) {
			return errors.New("nothing was deleted; answer y, or pass --yes")
		}
		if err := g.Remove(ctx, removal); err != nil {
			return err
		}
		if err := pipeline.DeleteState(c.StateDir, c.Group); err != nil {
			return fmt.Errorf("deleted %s, but not its files on this machine: %w", what, err)
		}
		if c.JSON {
			return json.NewEncoder(con.out).Encode(removal)
		}
		_, err = fmt.Fprintln(con.out, "deleted", what)
		return err
	})
}

func agreed(ctx context.Context, con *console, question string) bool {
	fmt.Fprint(con.err, question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(con.in).ReadString('\n') // no input is no
		answers <- answer
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(answer, "\n") || !isTerminal(con.in) {
		fmt.Fprintln(con.err) // nothing has ended the question's line
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
