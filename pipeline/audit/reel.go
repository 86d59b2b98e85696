package audit

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// reel is a partition's records as rows on a tape, with what was learnt while reading them.
type reel struct {
	tape *spill.Tape
	held Range
	// wholeFrom is an offset from which neither retention nor compaction has removed anything.
	// Zero says that the partition is whole.
	wholeFrom int64
	// cutAt is roughly the latest time that a removed record had, if any record follows it.
	cutAt int64

	records, tombstones, untimed int64
	noID                         [dedup.NoIDReasons]int64 // with those that have one, under dedup.HasID
	fields                       []string                 // of some records with no id
	unset                        bool                     // some record has the nil UUID where its id should be
	firstClock                   int64
	clock                        clock
}

// recorder makes a reel.
type recorder struct {
	*job
	reel
	wanted    traits
	reader    decode.Reader
	partition int32
	suspect   func(*batch.Record) bool
	compacted bool

	latest  int64
	next    int64 // the offset that follows the last record or batch
	marker  bool  // a transaction's marker may lie there
	gapEnd  int64 // where the last unexplained gap in the offsets ends
	gapTime int64
	row     row
	tuple   []byte
}

// record reads a source onto a reel for each partition. wanted says what the rows need besides their place and time.
func (j *job) record(ctx context.Context, s *source, file *spill.File, wanted traits) ([]*reel, error) {
	recorders := make([]*recorder, len(s.ranges))
	for p, held := range s.ranges {
		recorders[p] = &recorder{
			job: j, reel: reel{tape: file.NewTape(), held: held, wholeFrom: held.From},
			wanted: wanted, reader: decode.NewReader(ctx, j.rule), partition: int32(p), suspect: s.suspect,
			compacted: s.compacted, next: held.From,
		}
	}
	advance := j.stage("reading "+s.name, s.offsets())
	err := s.read(ctx, func(st stretch) error {
		if err := recorders[st.partition].take(&st); err != nil {
			return fmt.Errorf("partition %d of topic %q: %w", st.partition, s.name, err)
		}
		advance(st.To - st.From)
		return j.space.Err()
	})
	reels := make([]*reel, len(recorders))
	for p, r := range recorders {
		reels[p] = r.finish()
	}
	return reels, err
}

func (r *recorder) take(st *stretch) error {
	if st.deleted {
		r.wholeFrom, r.next, r.cutAt = st.To, st.To, max(r.cutAt, r.clock.recent)
		return nil
	}
	for _, b := range st.batches {
		if b.BaseOffset() >= st.To {
			break
		}
		if err := st.each(b, r.add); err != nil {
			return err
		}
		// Only compaction leaves a batch short of records, so this finds it also where the settings cannot be read.
		r.compacted = r.compacted || int64(b.Count()) < b.NextOffset()-b.BaseOffset()
		r.marker = b.Transactional()
	}
	return nil
}

// finish takes any gap in a compacted partition for compaction's work, since aborted records leave the same gap.
func (r *recorder) finish() *reel {
	if r.compacted && r.gapEnd > r.wholeFrom {
		r.wholeFrom, r.cutAt = r.gapEnd, max(r.cutAt, r.gapTime)
	}
	r.tape.Seal()
	return &r.reel
}

func (r *recorder) add(record *batch.Record) error {
	row := &r.row
	row.offset, row.time, row.traits = record.Offset, decode.EventTime(record.Time), r.wanted
	r.tick(row)
	r.noteGap(row)
	if row.has(hasFingerprint) {
		row.fingerprint = fingerprint{maphash.Bytes(r.seeds[0], record.Body) ^ uint64(record.Time), maphash.Bytes(r.seeds[1], record.Body)}
	}
	if record.Value == nil {
		row.traits |= isTombstone
		r.tombstones++
	}
	if r.suspect != nil && r.suspect(record) {
		row.traits |= isSuspect
	}
	if row.has(hasContent) {
		if err := r.describe(row, record); err != nil {
			return fmt.Errorf("cannot read offset %d: %w", record.Offset, err)
		}
	}
	r.records++
	r.tuple = row.appendTo(r.tuple[:0])
	r.tape.Append(r.tuple)
	return nil
}

// tick moves the clock, and gives a row that has no time the clock's.
func (r *recorder) tick(row *row) {
	vote := row.time
	if row.time == batch.NoTime || r.isAhead(row.time) {
		vote = r.now // a run goes by the wall clock for such a record
	}
	if row.time == batch.NoTime {
		row.time = cmp.Or(r.clock.recent, r.latest)
		row.traits |= isUntimed
		r.untimed++
	}
	if row.time >= r.clock.recent {
		row.traits |= isFresh
	}
	credible := min(row.time, r.latestCredible())
	r.clock.tick(credible, vote)
	r.latest, r.firstClock = max(r.latest, credible), cmp.Or(r.firstClock, r.clock.recent)
	row.recent, row.proven = r.clock.recent, r.clock.proven
}

func (r *recorder) noteGap(row *row) {
	if gap := row.offset - r.next; gap > 1 || (gap == 1 && !r.marker) {
		r.gapEnd, r.gapTime = row.offset, r.clock.recent
	}
	// The first few survivors speak for what was removed before them.
	const witnesses = 8
	if row.offset < r.gapEnd+witnesses {
		r.gapTime = max(r.gapTime, min(row.time, r.latestCredible()))
	}
	if r.wholeFrom > 0 && (r.cutAt == 0 || row.offset < r.wholeFrom+witnesses) {
		r.cutAt = max(r.cutAt, min(row.time, r.latestCredible()))
	}
	r.next, r.marker = row.offset+1, false
}

func (r *recorder) describe(row *row, record *batch.Record) error {
	row.id, row.key, row.value = row.id[:0], row.key[:0], 0
	if record.Key != nil {
		row.key = dedup.AppendID(row.key, record.Key)
	}
	reading, id, err := r.reader.Read(row.id, r.partition, record)
	if err != nil || reading.Tombstone {
		return err
	}
	row.id, row.value = id, maphash.Bytes(r.seeds[0], record.Value)
	r.noID[reading.NoID]++
	r.alternatives.Add(record)
	if reading.NoID == dedup.HasID {
		return nil
	}
	row.traits |= isSuspect
	r.unset = r.unset || r.reader.IDs.Unset(record)
	const recordsLookedAt = 20
	if r.records-r.tombstones >= recordsLookedAt {
		return nil
	}
	fields, err := r.reader.IDs.Fields(record)
	r.fields = identity.MergeFields(r.fields, fields)
	return err
}

// checkRule refuses an id that no record has.
func (j *job) checkRule(reels []*reel) error {
	j.alternatives.Warn(j.Logger)
	var events int64
	var fields []string
	for _, r := range reels {
		if r.noID[dedup.HasID] > 0 || r.unset {
			return nil
		}
		events, fields = events+r.records-r.tombstones, identity.MergeFields(fields, r.fields)
	}
	if events == 0 {
		return nil
	}
	return fmt.Errorf("none of the %d records read from topic %q has an id under --id %s\nthey have: %s\ncorrect --id",
		events, j.Input, strings.Join(j.rule.Parts(), " --id "), strings.Join(fields, ", "))
}
