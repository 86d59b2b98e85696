package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
)

// recipe is a section of docs/recipes.md.
type recipe struct {
	commands []string
	// wrongIDs are the flags that it warns against.
	wrongIDs []string
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T, recipe){
		"Debezium on PostgreSQL":                func(t *testing.T, r recipe) { testDebezium(t, r, postgresChanges) },
		"Debezium on MySQL":                     func(t *testing.T, r recipe) { testDebezium(t, r, mysqlChanges) },
		"CloudEvents":                           testCloudEvents,
		"Segment-style messageId":               testMessageID,
		"A backfill":                            testBackfill,
		"One id on many events":                 testOneIDOnManyEvents,
		"Moving over from another deduplicator": testMovingOver,
	}
	page, err := os.ReadFile("../docs/recipes.md")
	check(t, err)
	sections := strings.Split(strings.ReplaceAll(string(page), "\\\n", ""), "\n## ")[1:]
	if len(sections) != len(tests) {
		t.Fatalf("the page has %d recipes, and there are tests for %d", len(sections), len(tests))
	}
	for _, section := range sections {
		title, _, _ := strings.Cut(section, "\n")
		if tests[title] == nil {
			t.Fatalf("the recipe %q has no test", title)
		}
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			tests[title](t, recipe{commands: captures(`(?m)^kdedup (.*)`, section), wrongIDs: captures("(?m)^\\| `(--id .*?)`", section)})
		})
	}
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// wantCommands keeps a command from being added to the page and never run.
func (r recipe) wantCommands(t *testing.T, count int) {
	t.Helper()
	if len(r.commands) != count {
		t.Fatalf("the test runs %d commands, and the recipe has %q", count, r.commands)
	}
}

// follow runs a command of the page on the job's own brokers and topics. A run ends with the input.
func (j *job) follow(command string) {
	j.t.Helper()
	names := strings.NewReplacer("localhost:9092", strings.Join(j.brokers, ","), "events-unique", j.output, "events", j.input, "old-dedup", j.oldGroup())
	words := strings.Fields(names.Replace(command))
	if words[0] != "verify" {
		words = append(words, "--state-dir", j.stateDir)
	}
	if words[0] == "run" {
		words = append(words, "--until-end")
	}
	launch(j.t, slices.Concat(j.program, words)...).WantSuccess()
}

func (j *job) oldGroup() string { return "old-" + j.input }

// story is an input, and which of its records must come out.
type story struct{ sent, kept []*kgo.Record }

func (s *story) passes(records ...*kgo.Record) {
	s.sent, s.kept = append(s.sent, records...), append(s.kept, records...)
}

func (s *story) isDropped(records ...*kgo.Record) { s.sent = append(s.sent, records...) }

func spellRecords(records []*kgo.Record) string {
	var text strings.Builder
	for _, r := range records {
		fmt.Fprintf(&text, "%s %s %s\n", r.Key, r.Headers, r.Value)
	}
	return text.String()
}

// tell runs a command on the story, and requires each of the wrong ids to lose some of what it keeps.
func (s *story) tell(t *testing.T, command string, wrongIDs []string) {
	t.Helper()
	j := newJob(t)
	j.createInputForAnyTime(1)
	j.kafka.Produce(j.input, s.sent...)
	j.follow(command)
	if got, want := spellRecords(j.read(j.output)), spellRecords(s.kept); got != want {
		t.Fatalf("the output is\n%s\nwant\n%s", got, want)
	}
	for _, flags := range wrongIDs {
		scan := slices.Concat(j.program, []string{"scan", "--json", "--brokers", strings.Join(j.brokers, ","), "--input", j.output}, strings.Fields(flags))
		if process.Result[struct{ Duplicates int }](launch(t, scan...).WantSuccess()).Duplicates == 0 {
			t.Errorf("%s loses nothing", flags)
		}
	}
}

func testCloudEvents(t *testing.T, r recipe) {
	r.wantCommands(t, 3)
	const data = `{"id":"order-1","total":5}`
	binary := func(source, id string, data []byte) *kgo.Record {
		return &kgo.Record{Key: []byte("order-1"), Value: data, Headers: []kgo.RecordHeader{
			{Key: "ce_specversion", Value: []byte("1.0")}, {Key: "ce_type", Value: []byte("com.example.order.changed")},
			{Key: "ce_source", Value: []byte(source)}, {Key: "ce_id", Value: []byte(id)},
		}}
	}
	structured := func(source, id string) *kgo.Record {
		escaped := strings.ReplaceAll(source, "/", `\/`) // as some encoders write it
		return &kgo.Record{
			Key: []byte("order-1"), Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}},
			Value: fmt.Appendf(nil, `{"specversion":"1.0","type":"com.example.order.changed","data":%s,"source":"%s","id":%q}`, data, escaped, id),
		}
	}
	withData := func(source, id string) *kgo.Record { return binary(source, id, []byte(data)) }
	var stories [3]story
	for i, modes := range [][2]func(source, id string) *kgo.Record{{withData, withData}, {structured, structured}, {withData, structured}} {
		one, other, s := modes[0], modes[1], &stories[i]
		s.passes(one("/shop", "1"), one("/shop", "11"), other("/shop1", "1"), other("/billing", "1"))
		s.isDropped(other("/shop", "1"), one("/billing", "1"), one("/shop", "11"))
	}
	for _, s := range []*story{&stories[0], &stories[2]} {
		s.passes(binary("/shop", "2", []byte("\x00\xffnot JSON")))
		s.isDropped(binary("/shop", "2", []byte("\x00\xffnot JSON")))
		s.passes(binary("/shop", "3", nil), binary("/shop", "3", nil))
	}
	stories[0].tell(t, r.commands[0], nil)
	stories[1].tell(t, r.commands[1], nil)
	stories[2].tell(t, r.commands[2], r.wrongIDs)
}

func testMessageID(t *testing.T, r recipe) {
	r.wantCommands(t, 1)
	began := time.Now().AddDate(0, 0, -21)
	track := func(messageID string, day int) *kgo.Record {
		sent := began.AddDate(0, 0, day)
		return &kgo.Record{Timestamp: sent, Value: fmt.Appendf(nil,
			`{"type":"track","event":"Product Added","userId":"u1","properties":{"messageId":"chat-1"},%s"timestamp":%q,"sentAt":%[3]q,"receivedAt":%[3]q}`,
			messageID, began.Format(time.RFC3339), sent.Format(time.RFC3339))}
	}
	const first, second, empty = `"messageId":"ajs-f8ca1e4de5024d9430b3928bd8ac6b96",`, `"messageId":"022bb90c-bbac-11e4-8dfc-aa07a5b093db",`, `"messageId":"",`
	var s story
	s.passes(track(first, 0), track(second, 0), track("", 0), track("", 0), track(empty, 0), track(empty, 0))
	s.isDropped(track(second, 0), track(first, 20))
	s.tell(t, r.commands[0], r.wrongIDs)
}

func testBackfill(t *testing.T, r recipe) {
	r.wantCommands(t, 4)
	j, longAgo := newJob(t), time.Now().AddDate(0, 0, -60)
	j.createInputForAnyTime(2)
	j.kafka.Produce(j.input, ids{0: "a b", 1: "c"}.eventsAt(longAgo)...)
	j.send(ids{0: "live"})
	j.runToEnd()

	j.follow(r.commands[0])
	j.kafka.Produce(j.input, ids{0: "a missed", 1: "b"}.eventsAt(longAgo)...)
	j.send(ids{0: "c live", 1: "restamped"})
	j.follow(r.commands[1])
	j.wantOutput(ids{0: "a b live missed", 1: "c restamped"})

	j.follow(r.commands[2])
	j.send(ids{0: "restamped a"})
	j.follow(r.commands[3])
	j.wantOutput(ids{0: "a b live missed a", 1: "c restamped"})
}

func testOneIDOnManyEvents(t *testing.T, r recipe) {
	r.wantCommands(t, 3)
	j := newJob(t)
	j.createInput(2, ids{0: "a a"})
	j.sendUnder("unset", 0, 1500, 2)
	j.wantDropped(j.runToEnd("--max-copies", "unlimited"), 1500, 1500)

	list := filepath.Join(buildDir, j.input+".txt") // the name of the test's own directory has a word that follow replaces
	check(t, os.WriteFile(list, []byte("unset\n"), 0o600))
	examples := strings.NewReplacer("ids.txt", list, "2027-01-31T08:00:00Z", time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	for _, command := range r.commands {
		j.follow(examples.Replace(command))
	}
	j.wantEachValueOnce()
}

func testMovingOver(t *testing.T, r recipe) {
	r.wantCommands(t, 2)
	j := newJob(t)
	j.createInput(2, ids{0: "a b a c d b", 1: "e f e a g"})
	j.kafka.CreateTopic(j.output, 2, nil)
	j.kafka.Produce(j.output, ids{0: "a b c", 1: "e f"}.events()...)
	j.kafka.Commit(j.oldGroup(), j.input, cluster.Offsets{0: 3, 1: 2}) // it stopped before it had committed c
	for _, command := range r.commands {
		j.follow(command)
	}
	j.wantOutput(ids{0: "a b c d", 1: "e f g"})
}
