package demo_test

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/kdedup/kdedup/pipeline/demo"
)

func Example() {
	program, err := exec.LookPath("kdedup")
	if err != nil {
		log.Fatal(err)
	}
	if err := demo.Run(context.Background(), program, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
