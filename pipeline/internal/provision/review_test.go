package provision

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/security"
)

// found makes the group.
func (r *rig) found() *spec.Definition {
	made := r.setUp().Wanted.NewIncarnation()
	founder := lane.NewWriter()
	r.write(logTopic, 1, string(founder.Record()))
	_, err := founder.Landed(0)
	must(r.t, err)
	founder.Begin(lane.Founding(made, 0))
	r.write(logTopic, 1, string(founder.Record()))
	return made
}

func (r *rig) configure(topic, name, value string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...))
	must(r.t, err)
	defer client.Close()
	altered, err := kadm.NewClient(client).AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	must(r.t, err)
	must(r.t, altered[0].Err)
}

func TestAReviewRefusesWhatAStartDoes(t *testing.T) {
	for _, c := range []struct{ scope, id, topic, name, value, want string }{
		{"", "json:id", "out", "message.timestamp.type", "LogAppendTime", "has LogAppendTime"},
		{"", "json:id", logTopic, "retention.ms", "1000", "retention limit"},
		{"", "json:id", logTopic, "retention.bytes", "1000", "retention limit"},
		{"", "json:id", logTopic, "cleanup.policy", "compact", "the group's state"},
		{"", "json:id", inboxTopic, "max.message.bytes", "1000", "batches as big"},
		{"", "json:id", "dead", "cleanup.policy", "compact", "share a key"},
		{"", "json:id", "in", "cleanup.policy", "compact", "was made with --scope topic"},
		{"topic", "json:id", "in", "cleanup.policy", "compact,delete", "use --scope partition"},
		{"partition", "key", "in", "cleanup.policy", "compact", "only of the key"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRig(t)
			rule, err := identity.ParseRule([]string{c.id}, security.Registry{}, r.site.Log)
			must(t, err)
			r.site.Rule, r.site.Job.Scope, r.site.Job.DeadLetter = rule, c.scope, "dead"
			made := r.found()
			review, err := r.site.Review(r.ctx, made)
			if err != nil || len(review.Cautions) > 0 {
				t.Fatalf("the group's own topics give %+v and %v", review, err)
			}

			r.configure(c.topic, c.name, c.value)
			_, running := r.site.Review(r.ctx, made)
			wantError(t, running, c.want)
			if _, starting := r.site.SetUp(r.ctx); fmt.Sprint(starting) != running.Error() {
				t.Errorf("a start says %q, and a review %q", starting, running)
			}
		})
	}
}

func TestASideTopicThatStampsRecordsIsACaution(t *testing.T) {
	r := newRig(t)
	r.site.Job.DeadLetter = "dead"
	r.create("dead", 1, "message.timestamp.type", "LogAppendTime")
	review, err := r.site.Review(r.ctx, r.found())
	if err != nil || len(review.Cautions) != 1 || review.Cautions[0].Topic != "dead" {
		t.Errorf("got %+v and %v, want a caution for the dead letters", review.Cautions, err)
	}
}

func TestANewOutputKeepsWhatTheInputKeeps(t *testing.T) {
	type settings = map[string]string
	const before, after, difference = "message.timestamp.before.max.ms", "message.timestamp.after.max.ms", "message.timestamp.difference.max.ms"
	unlimited := fmt.Sprint(int64(math.MaxInt64))
	for name, c := range map[string]struct{ input, want settings }{
		"an empty policy": {
			settings{"cleanup.policy": "", "retention.ms": "604800000", "retention.bytes": "5"},
			settings{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}},
		"a broker that shows no policy": {settings{"retention.ms": "5"}, settings{"cleanup.policy": "", "retention.ms": "5"}},
		"tiering": {
			settings{"remote.storage.enable": "true", "retention.ms": "900", "local.retention.ms": "9", "local.retention.bytes": "-2"},
			settings{"remote.storage.enable": "true", "retention.ms": "900", "local.retention.ms": "9", "local.retention.bytes": "-2"}},
		"no tiering": {
			settings{"remote.storage.enable": "false", "local.retention.ms": "9"},
			settings{"remote.storage.enable": "", "local.retention.ms": ""}},
		"Kafka 3.5": {settings{difference: "1"}, settings{difference: unlimited, before: "", after: ""}},
		"Kafka 3.9": {settings{difference: "1", before: "1", after: "1"}, settings{difference: unlimited, before: unlimited, after: unlimited}},
		"Kafka 4":   {settings{before: "1", after: "1"}, settings{difference: "", before: unlimited, after: unlimited}},
	} {
		made := outputSettings(Topic{Settings: c.input})
		for setting, want := range c.want {
			if got := made[setting]; got != want {
				t.Errorf("%s: %s is %q, want %q", name, setting, got, want)
			}
		}
	}
	both := Topic{Settings: settings{before: unlimited, after: "7", difference: "5"}}
	if b, a := both.timeLimit("before"), both.timeLimit("after"); b != 5 || a != 7 {
		t.Errorf("the limits are %d and %d, want 5 and 7", b, a)
	}
}
