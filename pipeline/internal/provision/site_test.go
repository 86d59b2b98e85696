package provision

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

const logTopic, inboxTopic = "g.kdedup-log", "g.kdedup-inbox"

// rig is a job for group g, from topic in, which has three partitions, to topic out.
type rig struct {
	t       *testing.T
	ctx     context.Context
	cluster *kfake.Cluster
	site    Site
	logged  bytes.Buffer
}

func newRig(t *testing.T, options ...kfake.Opt) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(3, "in"))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	r := &rig{t: t, ctx: ctx, cluster: cluster}
	log := slog.New(slog.NewTextHandler(&r.logged, nil))
	client, err := wire.Connect(ctx, cluster.ListenAddrs(), security.Config{}, log)
	must(t, err)
	t.Cleanup(client.Close)
	rule, err := identity.ParseRule([]string{"json:id"}, security.Registry{}, log)
	must(t, err)
	job := &spec.Job{Brokers: cluster.ListenAddrs(), Group: "g", Input: "in", Output: "out", Window: time.Hour}
	r.site = Site{Client: client, Job: job, Rule: rule, Log: log}
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// create takes settings as names and values in turn.
func (r *rig) create(topic string, partitions int32, settings ...string) {
	named := map[string]string{}
	for i := 0; i < len(settings); i += 2 {
		named[settings[i]] = settings[i+1]
	}
	must(r.t, r.cluster.CreateTopic(topic, partitions, named))
}

func (r *rig) write(topic string, millis int64, values ...string) {
	for _, value := range values {
		b := batch.OfValues([][]byte{[]byte(value)}, millis, 1<<20)[0]
		_, err := r.site.Client.Append(r.ctx, wire.Partition{Topic: topic}, b)
		must(r.t, err)
	}
}

func (r *rig) commit(group string, offset int64) {
	offsets := map[wire.Partition]wire.Committed{{Topic: "in"}: {Offset: offset}}
	must(r.t, r.site.Client.Commit(r.ctx, wire.Member{Group: group, Generation: -1}, offsets))
}

func (r *rig) setUp() Setup {
	r.t.Helper()
	setup, err := r.site.SetUp(r.ctx)
	must(r.t, err)
	return setup
}

func TestANewGroupGetsItsTopics(t *testing.T) {
	r := newRig(t)
	r.site.Job.DeadLetter, r.site.Job.UntilEnd = "dead", true
	r.write("in", 1000, `{"id":1}`, `{"id":2}`, `{"id":1}`, `{}`)
	r.create(logTopic, 2, "retention.ms", "-1")
	for range 2 { // the second start meets the first one's probes
		setup := r.setUp()
		wanted := setup.Wanted
		got := fmt.Sprint(setup.Found, setup.Partitions, setup.EndsAtStart, wanted.Lanes, wanted.Start, wanted.Output.ID != "")
		if want := "<nil> 3 map[0:4 1:0 2:0] 2 map[0:0 1:0 2:0] true"; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	if !strings.Contains(r.logged.String(), "records=4 would_drop=25.0% no_id=25.0%") {
		t.Errorf("the sample is missing from:\n%s", &r.logged)
	}
	limits, err := r.site.Limits(r.ctx)
	must(t, err)
	output, dead := limits[spec.Keep], limits[spec.DeadLetter]
	if limits[spec.Drop].Used() || output.Partitions != 3 || dead.BatchBytes <= output.BatchBytes || output.Reencodes() {
		t.Errorf("got %+v", limits)
	}
}

func TestAWrongSettingIsRefusedBeforeAnyTopicIsMade(t *testing.T) {
	for want, arrange := range map[string]func(*rig, *spec.Job){
		"does not exist":     func(_ *rig, job *spec.Job) { job.Input = "absent" },
		"has partitions 0-2": func(_ *rig, job *spec.Job) { job.Skip = []spec.Skip{{Partition: 3}} },
		"reaches past":       func(_ *rig, job *spec.Job) { job.Skip = []spec.Skip{{Partition: 1}} },
		"use --scope partition": func(r *rig, job *spec.Job) {
			r.create("table", 1, "cleanup.policy", "compact")
			job.Input, job.Scope = "table", "topic"
		},
		"they have: json:name": func(r *rig, _ *spec.Job) { r.write("in", 1, `{"name":1}`) },
		"but no state":         func(r *rig, _ *spec.Job) { r.commit("g", 0) },
		"and needs 3":          func(r *rig, _ *spec.Job) { r.create("out", 2) },
		"has LogAppendTime":    func(r *rig, _ *spec.Job) { r.create("out", 3, "message.timestamp.type", "LogAppendTime") },
		"a retention limit":    func(r *rig, _ *spec.Job) { r.create(logTopic, 3) },
		"pass --append": func(r *rig, _ *spec.Job) {
			r.create("out", 3)
			r.write("out", 1, "x")
		},
		"must be its alone": func(r *rig, _ *spec.Job) {
			r.create(logTopic, 3, "retention.ms", "-1")
			r.write(logTopic, 1, "a stranger's")
		},
		"share a key": func(r *rig, job *spec.Job) {
			r.create("side", 1, "cleanup.policy", "compact")
			job.Duplicates = "side"
		},
		"needs Read on that topic": func(r *rig, job *spec.Job) {
			r.create("side", 1)
			job.Duplicates = "side"
			r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "side", Err: kerr.TopicAuthorizationFailed, Count: -1})
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			arrange(r, r.site.Job)
			_, err := r.site.SetUp(r.ctx)
			wantError(t, err, want)
			if r.cluster.TopicInfo(inboxTopic) != nil {
				t.Error("the inbox was made")
			}
		})
	}
}

func TestOnlyASuitableDefinitionIsAccepted(t *testing.T) {
	r := newRig(t)
	made := r.setUp().Wanted
	must(t, r.site.Accept(r.ctx, &made))
	for want, change := range map[string]func(*spec.Definition){
		"made with --window 2h":            func(d *spec.Definition) { d.Window *= 2 },
		"made with --id key":               func(d *spec.Definition) { d.ID = []string{"key"} },
		"made with --scope partition":      func(d *spec.Definition) { d.PerPartition = true },
		"its state is from cluster":        func(d *spec.Definition) { d.Cluster = "another" },
		`"in" was deleted and made again`:  func(d *spec.Definition) { d.Input.ID = "another" },
		`"out" was deleted and made again`: func(d *spec.Definition) { d.Output.ID = "another" },
	} {
		found := made
		change(&found)
		wantError(t, r.site.Accept(r.ctx, &found), want)
	}
}

func TestStartOffsets(t *testing.T) {
	r := newRig(t)
	r.write("in", 1000, "a", "b")
	r.write("in", 2000, "c")
	r.commit("earlier", 1)
	input := wire.Topic{Name: "in", Partitions: 3}
	for start, want := range map[spec.Start]int64{
		{}: 0, {Kind: spec.StartLatest}: 3, {Kind: spec.StartAt, Time: 1500}: 2, {Kind: spec.StartAt, Time: 2500}: 3,
		{Kind: spec.StartAt, Time: -1}: 0, {Kind: spec.StartAfter, Group: "earlier"}: 1,
	} {
		got, err := StartOffsets(r.ctx, r.site.Client, start, input)
		if err != nil || !maps.Equal(got, map[int32]int64{0: want, 1: 0, 2: 0}) {
			t.Errorf("%+v: got %v, %v", start, got, err)
		}
	}
	_, err := StartOffsets(r.ctx, r.site.Client, spec.Start{Kind: spec.StartAfter, Group: "absent"}, input)
	wantError(t, err, "check the name in --start")
}

func TestTheOutputGrowsWithTheInput(t *testing.T) {
	r := newRig(t)
	r.create("out", 2)
	must(t, r.site.GrowOutput(r.ctx, wire.Topic{Partitions: 5}))
	if got := len(r.cluster.PartitionInfos("out")); got != 5 {
		t.Fatalf("it has %d partitions", got)
	}
}

func TestAGroupIsNewUntilItsFounderHasCommitted(t *testing.T) {
	r := newRig(t)
	made := r.setUp().Wanted.NewIncarnation()
	founder := lane.NewWriter()
	r.write(logTopic, 1, string(founder.Record()))
	if found := r.setUp().Found; found != nil {
		t.Fatalf("a barrier defines %+v", found)
	}

	_, err := founder.Landed(0)
	must(t, err)
	founder.Begin(lane.Founding(made, 0))
	r.write(logTopic, 1, string(founder.Record()))
	r.write("out", 1, "delivered")
	if found := r.setUp().Found; found == nil || !found.Equal(made) {
		t.Fatalf("found %+v, want %+v", found, made)
	}

	r.site.Job.Lanes = 2
	_, err = r.site.SetUp(r.ctx)
	wantError(t, err, "made with --lanes 3, but this member has --lanes 2")
}
