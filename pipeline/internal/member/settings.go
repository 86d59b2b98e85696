package member

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	// reviewInterval is how often a member reads its topics' settings if nothing prompts it.
	reviewInterval = 10 * time.Second
	// restingReview takes its place while the job rests.
	restingReview = 40 * time.Second
	// reviewSpacing is the least time between two readings, however many records are refused.
	reviewSpacing = 50 * time.Millisecond
)

// settings keeps a term's view of its topics' settings fresh, and fails on those that a start would refuse.
type settings struct {
	site       provision.Site
	definition *spec.Definition
	limits     atomic.Pointer[spec.Limits]
	// reviewed is told of every reading, one at a time.
	reviewed func(provision.Review)
	// changed is told of all limits but the first, in order.
	changed func(spec.Limits)

	turn   chan struct{} // held for a reading, and guards what follows
	asked  time.Time     // when the last one that succeeded began
	review provision.Review
}

func newSettings(site provision.Site, d *spec.Definition, reviewed func(provision.Review)) *settings {
	return &settings{site: site, definition: d, reviewed: reviewed, turn: make(chan struct{}, 1)}
}

// since returns settings that were asked for after a time. Callers that come together share one reading.
func (s *settings) since(ctx context.Context, since time.Time) (provision.Review, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return provision.Review{}, ctx.Err()
	}
	if s.asked.After(since) {
		return s.review, nil
	}
	if err := wire.Sleep(ctx, time.Until(s.asked.Add(reviewSpacing))); err != nil {
		return provision.Review{}, err
	}
	asked := time.Now()
	review, err := s.site.Review(ctx, s.definition)
	if err != nil {
		return provision.Review{}, err
	}
	s.asked, s.review = asked, review
	s.reviewed(review)
	if was := s.limits.Load(); was == nil {
		s.limits.Store(&review.Limits)
	} else if *was != review.Limits {
		s.changed(review.Limits) // first, so that the engines have the limits before any stretch that was sorted by them
		s.limits.Store(&review.Limits)
	}
	return review, nil
}

// outdated reports whether a stretch must be sorted again, since it refuses a record by limits that had changed when
// the record was fetched. Its producer may have waited for just that change.
func (s *settings) outdated(ctx context.Context, st *decode.Stretch, used *spec.Limits, fetched time.Time) (bool, error) {
	if st.Refused == 0 && st.Fault == nil {
		return false, nil
	}
	review, err := s.since(ctx, fetched)
	return err == nil && review.Limits != *used, err
}

// watch waits for brokers that are away, and tries again after any fault of theirs but a missing right.
func (s *settings) watch(ctx context.Context) error {
	for {
		if err := s.site.Client.Doze(ctx, reviewInterval, restingReview); err != nil {
			return err
		}
		_, err := s.since(ctx, time.Now())
		if wire.Refused(err) && !wire.Forbidden(err) && ctx.Err() == nil {
			s.site.Log.Warn("could not check the topics' settings, and will try again", "cause", err.Error())
		} else if err != nil {
			return err
		}
	}
}
