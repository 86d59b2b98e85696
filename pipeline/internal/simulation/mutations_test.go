package simulation

// Weathers that several mutations share.
const (
	takeovers = "crashes,pauses,rivals,losses,delays,"
	sides     = "duplicates,dead-letters,"
)

// mutations whose names begin with a number break that rule of the design. The files are under pipeline/internal.
// Two break the model's look, which stands in for wire's.
var mutations = []mutation{
	{"1 a record counts only at the offset that it names", lost, takeovers, 4, edits(
		unless("lane/record.go", "p.names != record.Offset"))},
	{"1 a barrier in the gap ends an ownership", repeated, takeovers, 61, edits(
		before("lane/writer.go", "return ErrLost", "continue"))},
	{"1 a write whose earlier attempt has counted is not made again", lost, "losses,delays,crashes", 42, edits(
		instead("lane/writer.go", "counted = true", ""))},
	{"1 the first snapshot of a trimmed log must count too", repeated, "cut-log,expiry,rivals,pauses,delays,backfill", 24, edits(
		declare("lane/record.go", "type assembler struct {", "trusting bool"),
		before("lane/replay.go", "c, err := l.commits.read(record)", "l.commits.trusting = len(l.committed.Snapshots) == 0"),
		after("lane/record.go", "p, err := parseRecord(record.Value)", "if a.trusting { p.names = record.Offset }"))},

	{"2 a barrier discards an unfinished commit", lost, "crashes,rivals", 7, edits(
		after("lane/record.go", "case p.isBarrier():", `if c := a.unfinished; c != nil {
			whole := &commit{offset: c.offset}
			_ = c.eachEntry(func(kind byte, body []byte) error { whole.entries = appendEntry(whole.entries, kind, body); return nil })
			a.unfinished = nil
			return whole, nil
		}`))},
	{"2 a checkpoint lies between commits", repeated, "crashes,rivals,delays", 7367, edits(
		after("lane/replay.go", "l.next = max(l.next, offset)", "l.committed.Offset = l.next"))},
	{"2 a snapshot holds the accounts' drops", repeated, takeovers + "expiry,trims", 5, edits(
		before("lane/commit.go", "entries = s.appendTo(entries)", `s.Accounts = newLedger().Accounts
		for source, account := range w.accounts { s.Accounts[source] = account.Clone(); s.Accounts[source].Drops = nil }`))},
	{"2 a snapshot holds the unfinished plans", lost, takeovers + "expiry,trims", 5, edits(
		before("lane/commit.go", "entries = s.appendTo(entries)", `s.Sources = s.Sources.Clone()
		for _, p := range s.Sources { p.Reached, p.Steps = p.Planned(), nil }`),
		before("plan/change.go", "return n.Count == 0", "return true"))},

	{"3 a lane answers once its verdicts have counted", repeated, takeovers, 5, edits(
		before("engine/engine.go", "e.commits.after(func() { e.step.ask(Tell{*answer}) })", "e.step.ask(Tell{*answer})"))},
	{"3 the own lane's verdicts count with the plan", lost, "partition-scope,compaction,crashes,rivals,pauses,duplicates", 9, edits(
		declare("engine/verdicts.go", "type unplanned struct {", "decided, counted bool"),
		before("engine/verdicts.go", "return v.queue[0].Stretch", `u := v.queue[0]
		if !u.decided {
			u.decided = true
			question := claim.Question{Lane: v.config.Lane, Source: v.plan.source, Attempt: v.attempt, Span: u.Span}
			own := claim.Claim{Question: question, First: true, Events: u.Events[v.config.Lane], Payloads: u.Stretch, Freed: u.freed}
			_, _ = decide(v.config, v.step, v.commits, own)
			v.commits.after(func() { u.counted = true })
		}
		if !u.counted { return nil }`))},
	{"3 a record is sent once its plan has counted", repeated, takeovers, 1, edits(
		after("engine/delivery.go", "below := d.counted", "below = d.loaded"))},
	{"3 even a repeated claim is answered only after a write", lost, "rivals,refusals,dead-letters,delays,few-ids", 6714, edits(
		add("lane/decided.go", `package lane
		func (l *Lane) Decided(source int32) int64 { return l.committed.Accounts.of(source).Undecided }`),
		before("engine/engine.go", "e.commits.after(func() { e.step.ask(Tell{*answer}) })",
			"if len(c.Freed) == 0 && e.commits.lane.Decided(c.Source) >= c.To { e.step.ask(Tell{*answer}); return nil }"))},
	{"3 an attempt's claims are decided in order", repeated, "losses,delays", 1, edits(
		before("claim/account.go", "return inOrder && !stale", "inOrder = true"))},
	{"3 an offset is decided once", lost, takeovers, 0, edits(
		before("claim/account.go", "events := c.Events[decided:]",
			"decided, a.Drops, d.Changed = 0, a.Drops[:dropsBelow(a.Drops, c.From)], min(d.Changed, c.From)"))},
	{"3 a source that gets no answer checks that the lane is still its owner's", stuck, "rivals,pauses,delays,backfill", 7186, edits(
		instead("engine/verdicts.go", "v.commits.wantWrite()", ""))},
	{"3 an amendment begins a new attempt", lost, "delays,refusals,dead-letters,few-ids", 22495, edits(
		declare("engine/source.go", "type source struct {", "firstAttempt int64"),
		instead("engine/source.go", "s.verdicts = newVerdicts(s.config, s.step, s.commits, s.plan, s.attempt)",
			`if s.firstAttempt == 0 { s.firstAttempt = s.attempt }
			s.verdicts = newVerdicts(s.config, s.step, s.commits, s.plan, s.firstAttempt)`))},

	{"4 no claim passes a record until its setting aside has counted", repeated, takeovers + sides + "refusals", 73, edits(
		instead("engine/verdicts.go", "u.blocked = true", ""))},
	{"4 every owner obeys what is set aside", repeated, takeovers + sides + "refusals", 11, edits(
		instead("engine/verdicts.go", "obey(aside, st)", ""))},

	{"5 sequences are compared across the wrap", repeated, takeovers + "sequence-wrap,backfill", 291, edits(
		after("plan/look.go", "first := distance(s.Sequence(), b.Sequence)", "first = int64(b.Sequence) - int64(s.Sequence())"))},

	{"6 one batch is in flight", lost, "backfill,losses,delays", 5, edits(
		before("engine/delivery.go", "if s.busy() || len(s.parcels) == 0 {", `if !s.sent.IsZero() && len(s.parcels) == 1 && d.commits.leased() {
			p, planned := &Parcel{stream: s, packed: true, newest: 1}, &d.plan.Streams[s.index]
			p.Input, p.Source, p.Limit = s.backlog.input, d.plan.source, batchBytes
			if s.backlog.cut(p, bounds{to: &d.config.Limits[fate], count: 100, below: below}); p.count > 0 {
				p.Batch, s.parcels = p.Load.Batch(), append(s.parcels, p)
				d.step.ask(Send{
					Parcel: &Parcel{Load: p.Load, Batch: p.Load.Batch()}, Target: planned.Target, Lease: d.commits.lease,
					Producer: batch.Producer{ID: planned.Producer, Epoch: planned.Epoch},
					Sequence: planned.Sequence() + int32(s.parcels[0].count),
				})
			}
		}`),
		before("engine/outcome.go", "p, s := e.Parcel, e.Parcel.stream", "if e.Parcel.stream == nil { return }"))},
	{"6 a side topic waits for the output", reordered, sides + "refusals,tombstones,delays", 1175, edits(
		instead("engine/delivery.go", "below = min(below, d.outputReached())", ""),
		before("plan/change.go", "settled := spec.Span{From: p.Reached.Next,", "p.Sent = 0"))},
	{"6 accounts follow the first undelivered record", stuck, takeovers + sides + "refusals", 22, edits(
		before("engine/verdicts.go", "v.post(asker.Ask(u.request(int32(index)), v.delivered()), false)",
			"v.post(asker.Ask(u.request(int32(index)), v.plan.Planned().Next), false); continue"))},
	{"6 the group's offsets follow the first undelivered record", lost, "lost-log,delays,losses", 9, edits(
		after("lane/lane.go", "positions[source] = progress.Reached", "positions[source] = progress.Planned()"))},

	{"7 an owner sends only under a lease", repeated, "pauses,backfill,delays", 5, edits(
		before("engine/log.go", "return now.Sub(l.issued) < plan.Lease", "return !l.issued.IsZero()"))},
	{"7 a lease runs from the write, and not from its acknowledgement", repeated, "pauses,backfill", 42, edits(
		after("engine/commit.go", "c.lease = Lease{c.log.issued}", "c.lease = Lease{c.step.now}"))},
	{"7 it is not quiet after a barrier", repeated, "crashes,rivals,delays,backfill", 4, edits(
		instead("engine/source.go", "quiet = barrier.Add(plan.Quiet)", ""))},
	{"7 the log says whether it is quiet, for a plan that is finished", repeated, "partition-scope,expiry,tombstones,dead-letters," +
		"restarts,rebalances,delays,foreigners,compaction,strays,refusals,mixed-flags", 33370, edits(
		unless("engine/source.go", "s.plan.Unquiet"))},
	{"7 it is not quiet after a request that is in doubt", repeated, "losses,delays,backfill", 10, edits(
		after("engine/outcome.go", "case e.Outcome == InDoubt:", "break"))},
	{"7 a rebalance leaves the batches in flight in doubt", repeated, "rebalances,delays,backfill", 40, edits(
		instead("engine/legacy.go", "s.delivery.doubt(stream.sent, now)", ""))},
	{"7 what an engine knew of quiet holds only if the lane has had no other owner", repeated, "rivals,pauses,delays,backfill", 94, edits(
		unless("engine/legacy.go", "l.end != barrier"))},

	{"8 an owner looks before it sends again", repeated, "losses,backfill", 3, edits(
		before("engine/delivery.go", "d.look(s)", "if s.setback == nil { s.mustLook = false; break }"))},
	{"8 a look waits for batches that are not replicated", repeated, "losses,backfill,elections", 5, edits(
		after("simulation/destination_test.go", "leader, end := d.leader, d.end()", "end = d.highWatermark()"))},
	{"8 a look begins again under a new leader", stuck, "losses,elections", 9, edits(
		unless("simulation/destination_test.go", "leader != d.leader"))},
	{"8 a producer that may be forgotten waits until it is quiet", repeated, "losses,delays,backfill", 13, edits(
		unless("engine/outcome.go", "d.plan.Forgettable(s.index, d.step.now)"))},
	{"8 old records that are undelivered make a producer forgettable", repeated, "losses,delays,strays", 78, edits(
		unless("plan/look.go", "p.Oldest() < recent"))},
	{"8 deleted offsets are no evidence", lost, "losses,erasure,foreigners", 11, edits(
		before("plan/look.go", "return f, nil", "f.Count, f.Unsure = f.Count+f.Unsure, 0"))},
	{"8 what is sent again without evidence is counted", repeated, "losses,erasure,backfill", 1, edits(
		unless("engine/outcome.go", "found.Unsure > 0"))},

	{"9 a refused sequence amends the plan", stuck, "backfill,stragglers", 46, edits(
		unless("engine/outcome.go", "e.Outcome == OutOfOrder"))},
	{"9 an amendment waits until it is quiet", repeated, "crashes,rivals,delays,skips", 50, edits(
		before("engine/source.go", "if !s.delivery.settle() {", "s.delivery.quiet = time.Time{}"))},
	{"9 an amendment looks first", repeated, "crashes,rivals,delays,skips", 50, edits(
		unless("engine/outcome.go", "s.pending > 0 && !s.certain"))},
	{"9 records are numbered anew only under a new epoch", lost, "crashes,rivals,stragglers,skips", 23, edits(
		after("plan/change.go", "p.Streams[i].Number = 0", "p.Streams[i].Epoch--"))},
	{"9 an amendment raises the epochs", lost, "crashes,rivals,stragglers,skips", 2150, edits(
		before("plan/change.go", "p.Streams[i].Epoch++", "continue"))},
	{"9 an amendment keeps the producer ids", repeated, "crashes,rivals,stragglers,skips", 399, edits(
		after("plan/change.go", "p.Aside, p.Steps = aside, nil", "p.Streams = nil"))},
	{"9 the last epoch is followed by a new producer id", stuck, "last-epoch,crashes,skips", 160, edits(
		unless("plan/change.go", "s.Epoch == math.MaxInt16"))},
	{"9 what has arrived stays out of the next plan", repeated, takeovers + sides + "skips", 80, edits(
		instead("plan/change.go", "aside = append(aside, Run{Span: span, Fate: spec.Done})", ""))},
	{"9 a kept record that has vanished is set aside", lost, "partition-scope,compaction,crashes,delays", 62, edits(
		instead("engine/aside.go", "passed = append(passed, present.Lacks(recalled)...)", ""))},
	{"9 a record that is set aside frees its id", lost, "refusals," + sides, 29, edits(
		instead("claim/account.go", "store.Retract(c.Source, span.From, span.To)", ""))},
	{"9 drops are judged again when their original is set aside", lost, "partition-scope,compaction,crashes,delays", 110, edits(
		unless("claim/account.go", "decided > 0"))},
	{"9 a drop that is past recall is warned of", silent, "refusals,delays," + sides, 58, edits(
		unless("engine/engine.go", "len(retracted) > 0"))},

	{"10 an offset that runs ahead is warned of", silent, "backfill,stragglers", 4, edits(
		before("engine/outcome.go", "if repeated == 0 {", "return"))},

	{"a truncated source goes on from where it has diverged", lost, "truncation", 0, edits(
		instead("engine/truncation.go", "s.plan.book.BeginEra(number, at)",
			"s.plan.book.BeginEra(number, max(at, min(at+1, spec.InKafka(s.plan.Reached.Next))))"))},
	{"a lane refuses a new leader's records among those that it has decided", lost, "truncation,crashes,delays", 28, edits(
		unless("lane/work.go", "account.Contradicts(c)"))},
	{"every lane hears of a new leader", lost, "truncation,crashes,delays", 229, edits(
		unless("claim/asker.go", "r.NewLeader"))},
	{"a plan is not finished with a new leader's records", lost, "truncation,crashes,delays", 197, edits(
		unless("engine/source.go", "replaced(st, s.verdicts.boundary)"))},
	{"what is set aside does not hold for a new leader's records", lost, "truncation,rebuilds,crashes,delays,duplicates,tombstones", 0, edits(
		unless("engine/verdicts.go", "v.plan.Contradicts(st.Leader, st.From)"))},
	{"a position within a step has that step's leader", falseAlarm, "leaders,crashes,duplicates", 2, edits(
		before("plan/change.go", "if len(p.Steps) > 0 {", "defer func(was spec.Leader) { p.Reached.Leader = was }(p.Reached.Leader)"))},

	{"a tombstone resets its key", lost, "tombstones", 3, edits(
		instead("engine/tombstones.go", "t.read[string(key)] = r.Offset + 1", "_ = key"))},
	{"tombstones are logged", lost, "tombstones,crashes", 3, edits(
		before("engine/tombstones.go", "last, _ := t.lane.LastTombstone(t.source)", "return nil"))},
	{"a forgotten tombstone still resets its key", lost, "tombstones,expiry,disorder", 574, edits(
		instead("../../dedup/tombstone.go", "since = min(forgotten+1, before.Offset)", ""))},
	{"the slowest partition holds expiry back", repeated, "expiry,delays,losses", 9, edits(
		before("group/clocks.go", "return clocks, slowest", "clocks.Lowest = clocks.Highest"))},
	{"an upgrade fences version 1", repeated, "upgrade", 1, edits(
		unless("engine/takeover.go", "t.barrier.IsZero() && stats.Transactional"))},
	{"an upgrade keeps the accounts of version 1", lost, "upgrade", 1, edits(
		before("lane/ledger.go", "return applyOldAccounts(body, l.Accounts)", "return nil"))},
	{"a rebuild waits until it is quiet", repeated, "rebuilds,delays", 12, edits(
		replace("rebuild/logs.go", "l.cluster.Sleep(plan.Quiet)",
			"func() error { if BROKEN { return nil }; return l.cluster.Sleep(plan.Quiet) }()"))},
	{"a rebuild looks at unfinished plans", repeated, "rebuilds,delays,tombstones", 5, edits(
		before("rebuild/logs.go", "s := progress.Streams[stream]", "return nil"))},
	{"a rebuild retires every lane before it decides", repeated, "rebuilds,crashes,partition-scope,tombstones", 756, edits(
		before("rebuild/logs.go", "survey, old := l.surveys[index], l.surveys[0].Definition", "return nil"))},
	{"no owner runs a lane that is being rebuilt", repeated, "rebuilds,crashes", 24, edits(
		unless("engine/takeover.go", "stats.Rebuilding"))},
	{"a repair writes no dead letter again", repeated, "repair,refusals," + sides, 1, edits(
		unless("engine/delivery.go", "lettered != nil"))},
	{"a repair writes the dead letters that are still missing", lost, "repair,dead-letters,tombstones,delays,losses", 264, edits(
		replace("decode/sort.go", "!d.source.Letters.Has(r.Offset)", "(BROKEN || !d.source.Letters.Has(r.Offset))"))},
	{"a repair passes over tombstones", repeated, "repair,tombstones", 1, edits(
		unless("decode/sort.go", "d.wasForwarded(st, r)"))},
}
