package main

import (
	"math"
	"strings"
	"testing"
)

func TestTableGivesMediansAndRatios(t *testing.T) {
	results := newTable([]string{"copy", baseline})
	for round, speed := range []float64{900, 300, 400} {
		results.add("copy", []figure{{name: "speed", value: speed, compared: true}, {name: "cpu", value: math.NaN()}})
		results.add(baseline, []figure{{name: "speed", value: 100, compared: true}, {name: "cpu", value: float64(round)}})
	}
	var got strings.Builder
	if err := results.print(&got); err != nil {
		t.Fatal(err)
	}
	const want = `
              copy   streams
speed         400    100
  × streams   4.00   1.00
cpu           -      1
`
	if got.String() != want[1:] {
		t.Errorf("got\n%swant%s", &got, want)
	}
}
