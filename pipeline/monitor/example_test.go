package monitor_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/monitor"
)

// A member that has not joined its group yet is healthy, and not ready.
func Example() {
	member, err := pipeline.New(pipeline.Config{
		Brokers: []string{"localhost:9092"}, Input: "orders", Output: "orders-unique", ID: []string{"json:id"}, StateDir: "/var/lib/kdedup",
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := monitor.Handler(member.Stats)

	for _, path := range []string{"/healthz", "/readyz"} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Printf("%s %d %s", path, response.Code, response.Body)
	}
	// Output:
	// /healthz 200 ok
	// /readyz 503 joining the group, or restoring lanes
}
