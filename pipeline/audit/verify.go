package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// VerifyConfig describes a verification. Output is required.
type VerifyConfig struct {
	Config
	Output string
	// Group names the group that writes the output, whose positions tell a lost record from one that is still to come.
	// It may be another deduplicator's consumer group. The default is the kdedup group that copies Input to Output.
	Group string
	// DeadLetter, if set, is a topic whose records account for the input records that they name.
	DeadLetter string
	// Since, if set, leaves out the records with an earlier timestamp. Those in the output still count as originals.
	Since time.Time
	// Complete asserts that the output and the dead letters have caught up, so that a record missing from their ends is
	// lost whatever the group's positions are.
	Complete bool
	// Listed is how many findings of each kind to list.
	Listed int
}

// Validate reports every fault.
func (c *VerifyConfig) Validate() error {
	faults := []error{c.validate(), wire.CheckName("--output", c.Output, wire.LongestTopic)}
	if c.Group != "" {
		faults = append(faults, group.CheckName(c.Group))
	}
	if c.DeadLetter != "" {
		faults = append(faults, wire.CheckName("--dead-letter", c.DeadLetter, wire.LongestTopic))
	}
	if c.Input != "" && (c.Input == c.Output || c.Input == c.DeadLetter || (c.Output != "" && c.Output == c.DeadLetter)) {
		faults = append(faults, errors.New("--input, --output and --dead-letter must each be another topic"))
	}
	if c.Listed < 0 || c.Listed > mostListed {
		faults = append(faults, fmt.Errorf("--list is %d, want 0 to %d", c.Listed, mostListed))
	}
	return errors.Join(faults...)
}

// Verify holds an output to the contract, against its input. Faults are in the report, and are not errors.
func Verify(ctx context.Context, config VerifyConfig) (*VerifyReport, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return withCluster(ctx, config.Config, func(c cluster) (*VerifyReport, error) {
		v, err := c.prepare(ctx, config)
		if err != nil {
			return nil, err
		}
		report, err := v.run(ctx)
		if err != nil {
			return nil, err
		}
		return report, c.spellOverused(ctx, &report.Overused)
	})
}

// prepare takes the group's positions and then the topics' ends. The order is such that, while a group runs, all that a
// position or an output record rests on is read too.
func (c cluster) prepare(ctx context.Context, config VerifyConfig) (_ *verification, err error) {
	v := &verification{job: c.job, config: config}
	if v.group, err = c.readGroup(ctx, &config); err != nil {
		return nil, err
	}
	if v.group.perPartition && c.Scope == "" {
		c.Scope = pipeline.ScopePartition
	}
	if v.output, err = c.openOutput(ctx, config.Output, &v.group); err != nil {
		return nil, err
	}
	if config.DeadLetter != "" {
		// Not its stable offset: a transactional writer's commit may be marked in the output and not yet here.
		if v.deadLetters, err = c.open(ctx, "--dead-letter", config.DeadLetter, wire.End); err != nil {
			return nil, err
		}
	}
	if v.input, err = c.openInput(ctx); err != nil {
		return nil, err
	}
	if config.DeadLetter != "" {
		v.input.suspect, err = c.mayRefuse(ctx, config.Output)
	}
	return v, err
}

// verification is one call of Verify.
type verification struct {
	*job
	config                     VerifyConfig
	group                      groupState
	input, output, deadLetters *source

	file    *spill.File
	inputs  []*reel
	letters []*spill.Tape // by partition, the offsets of its dead letters in order
	// lettersEnd is, by partition, the offset past its last dead letter.
	lettersEnd []int64
	pairs      []*pair
	// hasContent says that the output's rows have it. A right output that is whole needs none.
	hasContent bool
}

// run first reads the output plainly, as its input with records left out. That is fast, and never faults a right output.
// If it shows faults, the careful reading may put them down to fewer causes.
func (v *verification) run(ctx context.Context) (_ *VerifyReport, err error) {
	v.file = v.space.NewFile()
	v.input.skipTo(v.group.began)
	count := max(len(v.input.ranges), len(v.output.ranges))
	if v.inputs, err = v.recordPadded(ctx, v.input, count, hasFingerprint|hasContent); err != nil {
		return nil, err
	}
	if err := v.checkRule(v.inputs); err != nil {
		return nil, err
	}
	if err := v.readDeadLetters(ctx); err != nil {
		return nil, err
	}
	hasPast := !v.config.Since.IsZero() || slices.ContainsFunc(v.inputs, (*reel).isCut) ||
		slices.ContainsFunc(v.output.ranges, func(r Range) bool { return r.From > 0 })
	if err := v.readOutput(ctx, hasPast || v.output.compacted); err != nil {
		return nil, err
	}
	var plain *VerifyReport
	if v.hasContent || !slices.ContainsFunc(v.pairs, (*pair).isCut) {
		if plain, err = v.judge((*pair).alignPlainly); err != nil || (plain != nil && plain.Faults == 0) {
			return plain, err
		}
	}
	if !v.hasContent {
		if err := v.readOutput(ctx, true); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(v.pairs, (*pair).isCut) { // which came to light only while reading
			if plain, err = v.judge((*pair).alignPlainly); err != nil {
				return nil, err
			}
		}
	}
	careful, err := v.judge((*pair).alignCarefully)
	if err == nil && plain != nil && plain.Faults < careful.Faults {
		return plain, nil
	}
	return careful, err
}

// recordPadded takes the partitions that a topic lacks for empty ones.
func (v *verification) recordPadded(ctx context.Context, s *source, count int, wanted traits) ([]*reel, error) {
	reels, err := v.record(ctx, s, v.file, wanted)
	for len(reels) < count {
		reels = append(reels, &reel{tape: v.file.NewTape()})
	}
	return reels, err
}

func (v *verification) readOutput(ctx context.Context, withContent bool) error {
	wanted := hasFingerprint
	if v.hasContent = withContent; withContent {
		wanted |= hasContent
	}
	outputs, err := v.recordPadded(ctx, v.output, len(v.inputs), wanted)
	if err != nil {
		return err
	}
	v.pairs = make([]*pair, len(outputs))
	v.eachPartition("finding the overlap", len(outputs), func(_ int, p int32) { v.pairs[p] = v.newPair(p, outputs[p]) })
	return v.space.Err()
}

// judge returns no report if align fails in some partition.
func (v *verification) judge(align func(*pair, *findings) *alignment) (*VerifyReport, error) {
	found := newFindings(v)
	alignments := make([]*alignment, len(v.pairs))
	v.eachPartition("aligning", len(v.pairs), func(_ int, p int32) { alignments[p] = align(v.pairs[p], found) })
	if err := v.space.Err(); err != nil || slices.Contains(alignments, nil) {
		return nil, err
	}
	ids := v.newIndex()
	defer ids.close()
	v.eachPartition("sorting ids", len(v.pairs), func(worker int, p int32) {
		v.pairs[p].fileFates(alignments[p], ids.writers[worker], found)
	})
	if err := ids.each(newCourt(v, found).judge); err != nil {
		return nil, err
	}
	return found.report(), nil
}
