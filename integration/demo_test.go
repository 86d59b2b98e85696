package integration

import (
	"regexp"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	const verdict = "0 lost, 0 repeated"
	out := launch(t, binaries.Checked, "demo").WantSuccess().Stdout()
	if !regexp.MustCompile(`(^|\s)` + verdict).MatchString(out) {
		t.Errorf("stdout lacks %q", verdict)
	}
	if !strings.Contains(out, "kafka-go's ordinary Reader") {
		t.Error("stdout does not say how the output was read")
	}
}
