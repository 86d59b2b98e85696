package main

import (
	"context"
	"os"

	"github.com/kdedup/kdedup/cmd/kdedup/internal/demo"
)

type demoCommand struct{}

func (*demoCommand) Help() string {
	return `Sends events with duplicates, kills the member half way, deletes its state, lets another finish, and counts the output with an ordinary consumer. It needs no Kafka and no Docker.

Example:

  kdedup demo`
}

func (*demoCommand) Run(ctx context.Context, con *console) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return demo.Run(ctx, program, con.out)
}
