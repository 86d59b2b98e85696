package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const twoJobs = `brokers: a:1
id: [json:source, json:messageId]
jobs:
  - {input: clicks, output: clicks-unique}
  - {input: orders, output: orders-unique, id: [json:id], window: 2h, group: o, start: latest, append: true}
`

func TestWhatAJobLeavesOutIsInherited(t *testing.T) {
	const clicks, orders = "clicks [json:source json:messageId] ", "orders [json:id] "
	for _, c := range []struct{ more, variables, flags, want string }{
		{"", "", "", clicks + "24 false; " + orders + "2 true; "},
		{"window: 1h", "", "", clicks + "1 false; " + orders + "2 true; "},
		{"window: 1h\nrun: {window: 3h}", "", "", clicks + "3 false; " + orders + "2 true; "},
		{"window: 1h", "KDEDUP_WINDOW=4h", "", clicks + "4 false; " + orders + "2 true; "},
		{"", "", "--window 5h --id key", "clicks [key] 5 false; " + orders + "2 true; "},
		{"", "KDEDUP_WINDOW=4h", "--group o", orders + "2 true; "},
		{"", "KDEDUP_GROUP=o", "--window 5h --skip 0:1", orders + "5 true; "},
		{"", "", "--group kdedup-clicks-clicks-unique", clicks + "24 false; "},
	} {
		t.Run("", func(t *testing.T) {
			cli, known, err := parseKnowing(t, twoJobs+c.more, c.variables, "run "+c.flags)
			if err != nil {
				t.Fatal(err)
			}
			jobs, err := known.file.eachJob(&cli.Run)
			var got string
			for _, job := range jobs {
				got += fmt.Sprintf("%s %v %v %v; ", job.Input, job.ID, time.Duration(job.Window).Hours(), job.Append)
			}
			if err != nil || got != c.want {
				t.Errorf("%+v gives %q (%v)", c, got, err)
			}
		})
	}
}

func TestOtherCommandsPickAJob(t *testing.T) {
	verify := func(c *commands) string {
		return fmt.Sprint(c.Verify.Input, c.Verify.ID, c.Verify.Output, " ", c.Verify.Group)
	}
	scan := func(c *commands) string { return fmt.Sprint(c.Scan.ID) }
	rebuild := func(c *commands) string {
		return fmt.Sprint(c.Rebuild.ID, time.Duration(c.Rebuild.Window), c.Rebuild.Start == commands{}.Rebuild.Start)
	}
	for _, c := range []struct {
		args string
		show func(*commands) string
		want string
	}{
		{"verify --group o", verify, "orders[json:id]orders-unique o"},
		{"verify --output orders-unique", verify, "orders[json:id]orders-unique o"},
		{"verify --input orders --group streams", verify, "orders[json:id]orders-unique streams"},
		{"scan --input orders", scan, "[json:id]"},
		{"scan --input other", scan, "[json:source json:messageId]"},
		{"rebuild --group o --window 9h", rebuild, "[json:id] 9h0m0s true"},
		{"delete --group gone", func(c *commands) string { return c.Delete.Group }, "gone"},
		{"filter", func(c *commands) string { return fmt.Sprint(c.Filter.ID) }, "[json:source json:messageId]"},
	} {
		if cli, err := parseWith(t, twoJobs, "", c.args); err != nil || c.show(cli) != c.want {
			t.Errorf("%s gives %q (%v), want %q", c.args, c.show(cli), err, c.want)
		}
	}
	cli, err := parseWith(t, "brokers: a:1\noutput: b\njobs: [{input: a}]", "", "status")
	if err != nil || cli.Status.Group != "kdedup-a-b" {
		t.Errorf("the only job is %q (%v)", cli.Status.Group, err)
	}
}

func TestRefusedJobs(t *testing.T) {
	for _, c := range []struct{ more, args, want string }{
		{"  - {input: a}", "run", "kdedup.yaml:6: job 3 has no output"},
		{"  - {input: a, output: b, windw: 1h}", "run", `kdedup.yaml:6: unknown setting "windw"`},
		{"  - {input: a, output: b, window: 60}", "run", "window of job 3: kdedup.yaml:6: "},
		{"  - {input: a, output: b, session-timeout: 0s}", "run", "kdedup.yaml:6: job 3: "},
		{"  - {input: a, output: b, top: 3}", "run", `job 3 has no setting "top"`},
		{"  - {input: a, output: b, memory: 1GiB}", "run", "memory is for the whole process, not for job 3"},
		{"  - {input: a, output: b, group: o}", "run", `job 3, group "o": an earlier job has that group`},
		{"  - {input: a, output: orders-unique}", "run", `job 3, group "kdedup-a-orders-unique": group "o" writes to`},
		{"  - {jobs: []}", "run", "not in job 3"},
		{"  - a", "run", "want a NAME: VALUE"},
		{"jobs: []", "run", "jobs is set twice"},
		{"job: []", "run", `the nearest is "jobs"`},
		{"group: g", "run", "group cannot be for all jobs"},
		{"run: {skip: 0:1}", "run", "skip cannot be for all jobs"},
		{"", "run --skip 0:1", "input of every job"},
		{"", "run --group p", `the nearest is "o"`},
		{"", "delete --yes", "pick it with --group\nthe groups are kdedup-clicks-clicks-unique, o"},
		{"  - {input: orders, output: b}", "scan --input orders", "KDEDUP_GROUP\nthe groups are o, kdedup-orders-b"},
	} {
		_, _ = parseWith(t, twoJobs+c.more, "", c.args) // for its file
		var stderr strings.Builder
		status := run(t.Context(), strings.Fields(c.args), &console{out: &stderr, err: &stderr})
		if status != exitUsage || !strings.Contains(stderr.String(), c.want) {
			t.Errorf("%s with %q: status %d and %q, want %q", c.args, c.more, status, &stderr, c.want)
		}
	}
}
