package main

import (
	"context"
	"fmt"
	"regexp"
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

// judge lets the group finish, checks the whole output, and returns the counts.
func (r *rig) judge() string {
	r.stopInput()
	ends := r.cluster.Ends(input)
	r.until("the group to commit the whole input", func() bool { return r.cluster.Committed(group, input).Reached(ends) })
	held := r.idsHeld()
	r.stopGroup()

	r.Logf("checking %d records", r.load.Sent())
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute+time.Duration(r.load.Sent())*50*time.Microsecond)
	defer cancel()
	report, err := r.load.Check(ctx, output, workload.Rules{Scope: r.Scope, Window: r.Window})
	r.check(err)
	if err := report.Err(); err != nil {
		r.Errorf("the output breaks the contract: %v", err)
	}
	if held == 0 || held >= report.Output {
		r.Errorf("the members hold %d ids of the %d that they kept; want some, and some expired", held, report.Output)
	}
	for _, m := range append(r.members, r.spare) {
		if late := lateCount.FindString(m.logSince(0)); late != "" {
			r.Errorf("no record is late, but %s logs%s", m.name, late)
		}
	}
	return fmt.Sprintf("%v; %d records aborted; %d ids held at the end", report, r.load.Sent()-report.Input, held)
}

var (
	lateCount = regexp.MustCompile(` late[= ]\d+`)
	heldCount = regexp.MustCompile(`ids_held=(\d+)\s`)
)

// idsHeld adds up what the members say in their next reports.
func (r *rig) idsHeld() (held int) {
	for _, m := range r.members {
		mark := m.mark()
		r.until(m.name+" to log its counts", func() bool { return heldCount.MatchString(m.logSince(mark)) })
		count, err := strconv.Atoi(heldCount.FindStringSubmatch(m.logSince(mark))[1])
		r.check(err)
		held += count
	}
	return held
}
