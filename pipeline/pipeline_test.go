package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/pipeline/security"
)

func TestPrintingShowsNoSecret(t *testing.T) {
	secured := security.Config{SASL: security.Plain, TLS: true, Username: "app", Password: "hunter2"}
	p, err := New(Config{Brokers: []string{"localhost:9092"}, Input: "a", Output: "b", ID: []string{"key"}, Security: secured})
	if err != nil {
		t.Fatal(err)
	}
	dialer, err := security.NewDialer(secured)
	if err != nil {
		t.Fatal(err)
	}
	if printed := fmt.Sprintf("%+v %#v %+v %#v", p, p, dialer, dialer); strings.Contains(printed, "hunter2") {
		t.Errorf("the password shows in %s", printed)
	}
}
