package decode

import "testing"

func TestOneStrayDoesNotSetABatchsTime(t *testing.T) {
	for stray := range 3 {
		records := []Record{{Time: 10}, {Time: 11}, {Time: 12}}
		records[stray].Time = 1 << 50
		if got := batchTime(records); got > 12 {
			t.Errorf("with a stray at %d the batch's time is %d", stray, got)
		}
	}
}
