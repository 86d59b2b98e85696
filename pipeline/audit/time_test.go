package audit

import (
	"fmt"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
)

// Each output is all of its input, in which x comes twice within the window.
func TestWhichRepeatsAreLate(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"too old", "x@0 y*300@100 x@1", "late 0:301:301"},
		{"too old in an idle partition", "x@0 x@1|y*300@100", "late 0:1:1"},
		{"too far ahead", "x@2000000000 x@2000000001", "late 0:1:1"},
		{"with no timestamp", "x@0 x@none", "late 0:1:1"},
		{"the partition was not idle", "x@0 x@1 a@2 b@3|y*300@100", "repeated 0:1:1"},
		{"a stray", "x@0 y@2000000000 x@1", "repeated 0:2:2"},
		{"strays dated ahead", "x@0 a*200@0 y*250@2000000000 b*200@1 x@1", "repeated 0:651:651"},
		{"strays dated days later", "x@0 a*200@0 y*250@300000 b*200@1 x@1", "repeated 0:651:651"},
		{"many strays that stay a minority", "x@0 " + strayAmongTwo(300) + "x@1", "repeated 0:901:901"},
		{"strays in another partition", "x@0 x@1|a*200@0 y*250@300000 b*200@1", "repeated 0:1:1"},
		{"strays early in a long stream", "y*5@300000 x@0 x@1 a*130@1 b*130@2 c*130@3|d*300@100000", "repeated 0:6:6"},
	} {
		in := script(c.in)
		if got := spell(aMinute.verify(t, in, in, VerifyConfig{})); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func strayAmongTwo(count int) (spelt string) {
	for n := range count {
		spelt += fmt.Sprintf("stray%d@300000 n%d-*2@0 ", n, n)
	}
	return spelt
}

func TestALongReplayInAnIdlePartitionIsLate(t *testing.T) {
	for count := 300; count < 300+blockRecords; count += 31 {
		var once string
		for n := range count {
			once += fmt.Sprintf("a%d@0.%03d ", n, n)
		}
		in := script(once + once + "|y*300@100")
		if r := aMinute.verify(t, in, in, VerifyConfig{}); r.Faults > 0 || r.Late.Count != int64(count) {
			t.Errorf("want %d late, and got %s", count, asJSON(r))
		}
	}
}

func TestAnAuditorsClockMayBeBehind(t *testing.T) {
	for in, want := range map[string]string{"x@0 x@1": "repeated 0:1:1", "x@0 y*300@100 x@1": "late 0:301:301"} {
		j := aMinute.job(t)
		j.now = epoch - 2*time.Hour.Milliseconds()
		r := runVerification(t, &verification{job: j, input: script(in).source(false), output: script(in).source(false)})
		if got := spell(r); got != want {
			t.Errorf("for %s: got %q, want %q", in, got, want)
		}
	}
}

func TestTimestampsAreReadByTheirSize(t *testing.T) {
	for unit, perSecond := range map[string]int64{"s": 1, "ms": 1e3, "µs": 1e6, "ns": 1e9} {
		inUnit := func(spelt string) topic {
			records := script(spelt)
			for i := range records[0] {
				records[0][i].time = records[0][i].time / 1000 * perSecond
			}
			return records
		}
		in := inUnit("x@0 x@2 x@3600 x@7200")
		if r := aMinute.scan(t, in); r.Duplicates != 1 || r.Gaps.WindowAll != "2h1m0s" {
			t.Errorf("in %s the scan finds %s", unit, asJSON(r))
		}
		since := VerifyConfig{Complete: true, Since: time.UnixMilli(epoch + 3000)}
		for _, c := range []struct {
			out    topic
			config VerifyConfig
			want   string
		}{
			{inUnit("x@0 x@3600 x@7200"), VerifyConfig{}, ""},
			{inUnit("x@0 x@7200"), VerifyConfig{}, "lost 0:2:-"},
			{in, VerifyConfig{}, "repeated 0:1:1"},
			{inUnit("x@0 x@2 x@3600"), since, "lost 0:3:-"},
		} {
			if got := spell(aMinute.verify(t, in, c.out, c.config)); got != c.want {
				t.Errorf("in %s: got %q, want %q", unit, got, c.want)
			}
		}
		if r := aMinute.verify(t, in, script("x@0 x@3600 x@7200"), VerifyConfig{}); (r.Altered.Count > 0) != (unit != "ms") {
			t.Errorf("an output in ms for an input in %s gives %q", unit, spell(r))
		}
	}
}

func TestRecordsWithNoTimestamp(t *testing.T) {
	forever := rules{dedup.Forever, pipeline.ScopeTopic}
	for _, c := range []struct {
		rules         rules
		in, out, want string // the records with no timestamp, the undecided ones, and the findings
	}{
		{forever, "a@none b@none a@none", "a@none b@none", "3 0 "},
		{forever, "a@none !@none a@none b@none", "a@none !@none b@none", "4 0 lost 0:2:-"},
		{forever, "a@none b@none a@none", "a@none b@none a@none", "3 0 repeated 0:2:2"},
		{aMinute, "a@none b@none c@none", "a@none c@none", "3 0 lost 0:1:-"},
		{aMinute, "a@none b@0|a@0 c@1", "b@0|a@0 c@1", "1 1 "},
		{aMinute, "a@none b@0|a@0 c@1", "a@none b@0|c@1", "1 1 "},
	} {
		r := c.rules.verify(t, script(c.in), script(c.out), VerifyConfig{})
		if got := fmt.Sprint(r.Untimed, r.Undecided, " ", spell(r)); got != c.want {
			t.Errorf("%s as %s: got %q, want %q", c.in, c.out, got, c.want)
		}
		if scanned := c.rules.scan(t, script(c.in)).Untimed; scanned != r.Untimed {
			t.Errorf("in %s a scan counts %d with no timestamp", c.in, scanned)
		}
	}
}
