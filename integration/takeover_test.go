package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// streamsJars is the folder of the jars that the Kafka Streams peer needs.
var streamsJars = sync.OnceValues(func() (string, error) {
	if _, err := exec.LookPath("javac"); err != nil {
		return "", err
	}
	script := exec.Command("env", "-u", "KAFKA_VERSION", "../.ci/kafka", "jars") // that variable picks the broker only
	var complaints strings.Builder
	script.Stderr = &complaints
	folder, err := script.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w: %s", script, err, &complaints)
	}
	return strings.TrimSpace(string(folder)), nil
})

func needStreams(t *testing.T) (jars string) {
	t.Helper()
	if onKfake {
		t.Skip("the Kafka Streams peer needs real Kafka")
	}
	jars, err := streamsJars()
	if err != nil && os.Getenv("KAFKA_REQUIRED") == "" {
		t.Skipf("the Kafka Streams peer needs a JDK and Maven: %v", err)
	}
	check(t, err)
	return jars
}

// startStreams runs the benchmark's peer on the job's topics.
func (j *job) startStreams(jars, group string) *process.Process {
	dir := j.t.TempDir()
	j.t.Cleanup(func() { j.kafka.DeleteTopics(group + "-ids-changelog") })
	return launch(j.t, "java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir="+dir,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(jars, "*"),
		"bench/streams/StreamsDedup.java", j.input, j.output, "json:id",
		"bootstrap.servers="+strings.Join(j.brokers, ","), "application.id="+group, "state.dir="+dir,
		"num.stream.threads=1", "commit.interval.ms=500", "session.timeout.ms=4000", "heartbeat.interval.ms=500")
}

// killInTransaction leaves the output with records whose outcome is open until the broker times them out.
// The writers' transactional ids begin with the group's name.
func (j *job) killInTransaction(group string, writers ...*process.Process) {
	j.t.Helper()
	isOpen := func() bool {
		ours := func(id string) bool { return strings.HasPrefix(id, group) }
		return !j.kafka.Stable(j.output).Reached(j.kafka.Ends(j.output)) &&
			slices.ContainsFunc(j.kafka.TransactionalIDs("Ongoing"), ours)
	}
	j.await("an open transaction in the output", func() error {
		for _, writer := range writers {
			writer.Pause()
		}
		if isOpen() {
			time.Sleep(200 * time.Millisecond) // a commit may have been on its way
			if isOpen() {
				return nil
			}
		}
		for _, writer := range writers {
			writer.Resume()
		}
		return errors.New("there is none")
	})
	for _, writer := range writers {
		writer.Kill()
	}
	if !isOpen() {
		j.t.Fatal("the transaction ended while its writer was paused")
	}
}

func TestTakeoverFromKafkaStreams(t *testing.T) {
	t.Parallel()
	jars := needStreams(t)
	for name, stop := range map[string]func(j *job, group string, peer *process.Process){
		"SIGTERM": func(_ *job, _ string, peer *process.Process) { peer.Stop() },
		"kill":    func(j *job, group string, peer *process.Process) { j.killInTransaction(group, peer) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const partitions = 4
			j := newJob(t)
			// The peer compares within a partition only, so copies stay in their original's.
			load := j.newLoad(workload.Spec{Partitions: partitions, Duplicates: 0.2, Codec: workload.Snappy})
			j.kafka.CreateTopic(j.output, partitions, nil)
			load.send(2000)
			sentFirst := j.kafka.Ends(j.input)
			stopFlow := load.flow(300)

			group := "streams-" + j.input
			peer := j.startStreams(jars, group)
			j.await("the peer to deliver", func() error {
				if peer.Exited() {
					t.Fatal("the peer has exited")
				}
				if committed := j.kafka.Committed(group, j.input); !committed.Reached(sentFirst) {
					return fmt.Errorf("it is at %v of %v", committed, sentFirst)
				}
				return nil
			})
			takeover := j.settings("--start", "group:"+group)
			j.startRebuild(takeover...).WantFailure(group, "stop")

			stop(j, group, peer)
			j.awaitMembers(group, 0)
			j.excuseTransactions()
			adopted := j.rebuild(takeover...)
			if delivered := len(j.read(j.output)); adopted.IDs != delivered {
				t.Errorf("the rebuild remembers %d ids, want the %d that the peer delivered", adopted.IDs, delivered)
			}
			member := j.start()
			j.awaitCaughtUp()
			stopFlow()
			load.resend(load.sent())
			j.awaitCaughtUp()
			if s := member.Stop().Summary(); s.Kept == 0 || s.Read >= load.sent() {
				t.Errorf("the summary is %+v, want it to go on from the middle of %d records", s, load.sent())
			}
			load.wantExactlyOnce()
		})
	}
}
