package main

import (
	"fmt"
	"strings"
	"testing"
)

// shellMember logs its lanes as kdedup does, and exits with a status on SIGTERM.
func shellMember(t *testing.T, lanes, status int) *member {
	t.Helper()
	script := fmt.Sprintf(`trap 'exit %d' TERM
echo 'level=INFO msg="lanes ready" lanes=0' >&2
echo 'level=INFO msg="lanes ready" took=1s lanes=%d' >&2
echo 'level=INFO msg=counts lanes=99' >&2
while :; do sleep 0.05; done`, status, lanes)
	m, err := startMember([]string{"sh", "-c", script})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.stop(t.Context()) })
	lone := &trial{running: []*member{m}}
	if err := lone.await(t.Context(), "its log", func() (bool, error) { return strings.Contains(m.log(), "counts"), nil }); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAGroupIsBalancedOnceEveryLaneIsSharedOut(t *testing.T) {
	for _, test := range []struct {
		lanes []int
		want  bool
	}{{[]int{3, 3, 2}, true}, {[]int{8, 0}, false}, {[]int{8, 4}, false}, {[]int{3, 3}, false}} {
		group := &trial{rig: &rig{options: &options{Partitions: 8}}}
		for _, lanes := range test.lanes {
			group.running = append(group.running, shellMember(t, lanes, 0))
		}
		if got := group.balanced(); got != test.want {
			t.Errorf("with lanes %v, balanced is %t", test.lanes, got)
		}
		if err := group.stop(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestAMemberThatFailsEndsTheTrial(t *testing.T) {
	group := &trial{running: []*member{shellMember(t, 8, 3)}}
	if err := group.stop(t.Context()); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("stopping gave %v, want the exit status", err)
	}
	if err := group.await(t.Context(), "nothing", func() (bool, error) { return true, nil }); err == nil {
		t.Error("waited successfully with a dead member")
	}
}
