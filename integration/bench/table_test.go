package main

import (
	"math"
	"testing"
)

func TestTableGivesMediansAndRatios(t *testing.T) {
	results := newTable(streams)
	for round, speed := range []float64{900, 300, 400} {
		results.add("copy", []figure{{name: "speed", value: speed, compared: true}, {name: "cpu", value: math.NaN()}})
		results.add(streams, []figure{{name: "speed", value: 100, compared: true}, {name: "cpu", value: float64(round)}})
	}
	const want = `
|  | copy | streams |
|---|---|---|
| speed | 400 | 100 |
|   × streams | 4.000 | 1.000 |
| cpu | - | 1 |
`
	if got := results.markdown().String(); got != want[1:] {
		t.Errorf("got\n%swant%s", got, want)
	}
}
