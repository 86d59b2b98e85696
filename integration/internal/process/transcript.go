package process

import (
	"fmt"
	"strings"
	"sync"
)

// transcript collects a stream while the test reads it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(b)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// excerpt leaves out the middle of a long stream.
func (t *transcript) excerpt() string {
	const edge = 32 << 10
	text := t.String()
	if len(text) <= 2*edge {
		return text
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:edge], len(text)-2*edge, text[len(text)-edge:])
}
