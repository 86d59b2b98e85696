package main

import (
	"context"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/admin"
)

// groupFlags name a group that exists.
type groupFlags struct {
	clusterFlags
	Group string `required:"" placeholder:"NAME" help:"The group, which is kdedup-INPUT-OUTPUT unless the run gave another."`
}

// withGroup lends use a connection, and a function that shows how much of the group's log has been read.
func (f *groupFlags) withGroup(ctx context.Context, con *console, use func(g *admin.Group, progress func(done, total int64)) error) error {
	screen := newScreen(con.err)
	config := admin.Config{Brokers: f.Brokers, Security: f.security(), Group: f.Group, Logger: screen.logger()}
	if err := config.Check(); err != nil {
		return usageError{err}
	}
	g, err := admin.Connect(ctx, config)
	if err != nil {
		return err
	}
	defer g.Close()
	defer screen.removeBar()
	return use(g, func(done, total int64) { screen.show("reading the log", pipeline.Progress{Done: done, Total: total}) })
}
