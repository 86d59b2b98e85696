package admin_test

import (
	"context"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/admin"
)

func Example() {
	ctx := context.Background()
	group, err := admin.Connect(ctx, admin.Config{Brokers: []string{"localhost:9092"}, Group: "kdedup-orders-unique"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer group.Close()

	status, err := group.Status(ctx, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(status.State, "with", status.Records, "records to go")

	answer, err := group.Explain(ctx, admin.Question{Position: dedup.Origin{Partition: 3, Offset: 18250}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(answer.Verdict, "because", answer.Reason)
}
