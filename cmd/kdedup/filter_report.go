package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/dedup/jsonl"
)

type filterReport struct {
	Read        int64            `json:"read"`
	Kept        int64            `json:"kept"`
	Dropped     int64            `json:"dropped"`
	Blank       int64            `json:"blank"`
	NoID        int64            `json:"no_id"`
	NoIDReasons map[string]int64 `json:"no_id_reasons"`
	FirstNoID   string           `json:"first_no_id,omitempty"`
	Approximate *filterRisk      `json:"approximate,omitempty"`
	Warning     string           `json:"warning,omitempty"`
}

// filterRisk is what --approximate may have cost.
type filterRisk struct {
	Rate float64 `json:"rate"`
	// ExpectedLost bounds the mean number of distinct lines among the dropped.
	ExpectedLost float64 `json:"expected_lost_at_most"`
}

func (c *filterCommand) report(w io.Writer, counts *jsonl.Counts) {
	r := filterReport{
		Read: counts.Read, Kept: counts.Kept, Dropped: counts.Dropped, Blank: counts.Blank,
		NoID: counts.NoIDTotal(), NoIDReasons: map[string]int64{}, FirstNoID: counts.FirstNoID, Warning: counts.Warning,
	}
	for why := dedup.HasID + 1; why <= dedup.NoIDTooDeep; why++ { // the others are not for JSON
		r.NoIDReasons[why.String()] = counts.NoID[why]
	}
	if c.Approximate != nil {
		rate := *c.Approximate
		r.Approximate = &filterRisk{rate, math.Min(float64(r.Dropped), float64(r.Kept-r.NoID)*rate/(1-rate))}
	}
	if c.JSON {
		_ = json.NewEncoder(w).Encode(r) // standard error has nowhere to report its own failure
		return
	}
	if r.Warning != "" {
		fmt.Fprintln(w, "warning:", asText(r.Warning))
	}
	fmt.Fprintf(w, "read %d, kept %d, dropped %d\n", r.Read, r.Kept, r.Dropped)
	if r.NoID > 0 {
		fmt.Fprintf(w, "kept with no id: %d (%s), the first at %q\n", r.NoID, counts.NoIDSummary(), r.FirstNoID)
	}
	if r.Blank > 0 {
		fmt.Fprintf(w, "blank lines left out: %d\n", r.Blank)
	}
	if r.Approximate != nil {
		fmt.Fprintf(w, "distinct lines expected among the dropped: at most %.3g\n", r.Approximate.ExpectedLost)
	}
}
