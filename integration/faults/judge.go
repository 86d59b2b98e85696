package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// noteTrims notes the lanes whose log begins later than it did. A lane trims only what it has committed as expired.
func (r *rig) noteTrims(before cluster.Offsets) {
	for lane, start := range r.cluster.Starts(logTopic) {
		if start > before[lane] {
			r.trimmed[lane] = true
		}
	}
}

func (r *rig) awaitTrims() {
	starts := r.cluster.Starts(logTopic)
	r.until("ids to expire, and every lane's log to be trimmed", func() bool {
		r.noteTrims(starts)
		return len(r.trimmed) == lanes
	})
}

// awaitHandled waits until the group has committed the whole input, which must be at rest.
func (r *rig) awaitHandled() {
	ends := r.cluster.Ends(input)
	r.until("the group to commit the whole input", func() bool { return r.cluster.Committed(group, input).Reached(ends) })
}

// judge lets the group finish, checks all that it wrote, and returns the counts.
func (r *rig) judge() string {
	r.stopInput()
	r.awaitHandled()
	held := r.idsHeld()
	r.stopGroup()
	r.checkCounts(anyCount)

	r.Logf("checking %d records", r.load.Sent())
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute+time.Duration(r.load.Sent())*100*time.Microsecond)
	defer cancel()
	report, err := r.load.Check(ctx, output, r.rules())
	r.check(err)
	if report.Foreign.Count == r.foreign {
		report.Foreign, report.Output = workload.Faults{}, report.Output-r.foreign
	} else {
		r.Errorf("the destinations hold %d foreign records, and faults wrote %d", report.Foreign.Count, r.foreign)
	}
	if err := report.Err(); err != nil {
		r.Errorf("the output breaks the contract: %v", err)
	}
	for _, topic := range r.destinations() {
		if err := compareReaders(ctx, r.kafka.addresses(), topic, r.cluster.Ends(topic)); err != nil {
			r.Errorf("%v", err)
		}
	}
	if held == 0 || held >= report.Output {
		r.Errorf("the members hold %d ids of the %d that they kept; want some, and some expired", held, report.Output)
	}
	return fmt.Sprintf("%v\n%d duplicates and %d dead letters in side topics; %d records compacted away undelivered, %d aborted",
		report, report.Duplicates, report.DeadLetters, report.Compacted, r.load.Sent()-report.Input)
}

// A member logs these counts only when they are not 0.
var (
	anyCount              = regexp.MustCompile(` (late|unsure|unexpected)[= ][1-9]\d*`)
	anyCountButUnexpected = regexp.MustCompile(` (late|unsure)[= ][1-9]\d*`)
)

// checkCounts fails the run if a member has logged a forbidden count since the last call.
func (r *rig) checkCounts(forbidden *regexp.Regexp) {
	for _, m := range append(slices.Clone(r.members), r.spare) {
		text := m.logSince(m.checked)
		m.checked += len(text)
		if count := forbidden.FindString(text); count != "" {
			r.Errorf("%s logs%s, which no fault explains", m.name, count)
		}
	}
}

var heldCount = regexp.MustCompile(`ids_held=(\d+)\s`)

// idsHeld adds up what the members say in their next reports.
func (r *rig) idsHeld() (held int) {
	marks := r.marks()
	for i, m := range r.members {
		r.until(m.name+" to log its counts", func() bool { return heldCount.MatchString(m.logSince(marks[i])) })
		count, err := strconv.Atoi(heldCount.FindStringSubmatch(m.logSince(marks[i]))[1])
		r.check(err)
		held += count
	}
	return held
}
