package dedup

import (
	"fmt"

	"github.com/kdedup/kdedup/checkpoint"
	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// retime applies [Options.Retime] to a stored time, unless that is unknown.
func (s *Store) retime(time int64) int64 {
	if s.options.Retime == nil || time <= 0 {
		return time
	}
	return s.options.Retime(time)
}

// checkTimes refuses a checkpoint whose times need correcting. Its index goes by those, so only a replay can do that.
func (s *Store) checkTimes(m *manifest) error {
	if s.options.Retime == nil || m.Retimed {
		return nil
	}
	wrong := s.retime(s.past.Stamp) != s.past.Stamp
	for _, g := range s.generations {
		err := g.table.Scan(0, g.table.Pages(), func(e exact.Entry) { wrong = wrong || s.retime(e.Time) != e.Time })
		if err != nil {
			return err
		}
		if wrong {
			return fmt.Errorf("%w: it has times that are not in milliseconds", checkpoint.ErrOlder)
		}
	}
	return nil
}
