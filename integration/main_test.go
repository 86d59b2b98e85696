package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/process"
)

// Set once by TestMain.
var (
	buildDir string
	binaries process.Binaries
	brokers  []string
	onKfake  bool
	// startBroker makes another broker, for a test that would disturb the shared one.
	startBroker = broker.StartFake
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, "integration:", err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	// The tests mostly wait, so the default of one per core would leave a small machine idle.
	if err := flag.Set("test.parallel", "4"); err != nil {
		return err
	}
	flag.Parse()

	buildDir, err = os.MkdirTemp("", "kdedup-integration")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(buildDir)) }()
	if binaries, err = process.Build(buildDir); err != nil {
		return err
	}

	if list := os.Getenv("KAFKA_BROKERS"); list != "" && list != "kfake" {
		brokers = strings.Split(list, ",")
		announce("running on the brokers at " + list)
	} else {
		if err := chooseBroker(list == "kfake"); err != nil {
			return err
		}
		shared, startErr := startBroker(context.Background())
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, shared.Close()) }()
		brokers = []string{shared.Addr()}
	}
	m.Run() // the test binary exits with its result
	return nil
}

func chooseBroker(kfakeAsked bool) error {
	reason := "KAFKA_BROKERS asks for it"
	if !kfakeAsked {
		err := broker.FindDocker(context.Background())
		if err == nil {
			startBroker = broker.StartContainer
			announce("running on Apache Kafka, image " + broker.Image())
			return nil
		}
		reason = fmt.Sprintf("there is no Docker engine (%v)", err)
	}
	if os.Getenv("KAFKA_REQUIRED") != "" {
		return fmt.Errorf("KAFKA_REQUIRED is set, but the tests would run on kfake: %s", reason)
	}
	onKfake = true
	announce("running on kfake, an in-memory imitation, and NOT on Apache Kafka: " + reason)
	return nil
}

// announce also tells the terminal, because `go test ./...` hides the output of a package that passes.
func announce(news string) {
	fmt.Println("integration:", news)
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		if !testing.Verbose() {
			fmt.Fprintln(terminal, "integration:", news)
		}
		_ = terminal.Close()
	}
}

// declareInputs keeps `go test` from reusing a result after the product has changed. Its cache knows only what the
// test binary imports, and the files and variables that it touches once the tests have begun.
var declareInputs = sync.OnceValue(func() error {
	for _, name := range []string{"KAFKA_BROKERS", "KAFKA_IMAGE", "KAFKA_REQUIRED", "DOCKER_HOST"} {
		_ = os.Getenv(name)
	}
	return filepath.WalkDir("..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
})

// launch starts a command that runs one of the binaries.
func launch(t *testing.T, command ...string) *process.Process {
	t.Helper()
	if err := declareInputs(); err != nil {
		t.Fatal(err)
	}
	return process.Start(t, command...)
}
