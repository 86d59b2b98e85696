package audit_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/kdedup/kdedup/pipeline/audit"
)

func ExampleScan() {
	report, err := audit.Scan(context.Background(), audit.ScanConfig{
		Config: audit.Config{Brokers: []string{"localhost:9092"}, Input: "orders", ID: []string{"json:id"}},
		Since:  time.Now().Add(-7 * 24 * time.Hour),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Duplicates, "of", report.Records, "are duplicates; a window of", report.Gaps.WindowAll, "catches every copy")
}

func ExampleVerify() {
	report, err := audit.Verify(context.Background(), audit.VerifyConfig{
		Config: audit.Config{Brokers: []string{"localhost:9092"}, Input: "orders", ID: []string{"json:id"}, Window: time.Hour},
		Output: "orders-unique",
	})
	if err != nil {
		log.Fatal(err)
	}
	// Having no faults proves nothing unless some records could be judged, which the verdict takes into account.
	fmt.Println("passed:", report.Verdict.Passed(), "lost:", report.Lost.Count, "repeated:", report.Repeated.Count)
}
