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
	// Having no faults proves the output right only if every record could be judged.
	fmt.Println("right:", report.Faults == 0 && report.Whole, "lost:", report.Lost.Count, "repeated:", report.Repeated.Count)
}
