// Package await lets tests wait on conditions instead of sleeping.
package await

import "time"

// T is the part of [testing.TB] that a wait needs. The fault harness, which is not a test, has one too.
type T interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Patience bounds every wait. It catches a hang and measures nothing, so it allows for a busy machine.
const Patience = 2 * time.Minute

// Until polls until the condition returns nil. If it never does, the test fails with its last complaint.
func Until(t T, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}
