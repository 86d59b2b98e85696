package checkpoint_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/kdedup/kdedup/checkpoint"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	path, format := filepath.Join(dir, "offsets"), checkpoint.Format{Magic: "OFFS", Version: 1}

	err = checkpoint.Write(path, format, func(w io.Writer) error { return json.NewEncoder(w).Encode([]int{17, 42}) })
	if err != nil {
		log.Fatal(err)
	}
	var offsets []int
	err = checkpoint.Read(path, format, func(r io.Reader) error { return json.NewDecoder(r).Decode(&offsets) })
	fmt.Println(offsets, err)

	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output: [17 42] <nil>
}
