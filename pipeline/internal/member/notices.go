package member

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
)

// notices writes the engines' notices to the member's log, and those that recur only now and then.
type notices struct {
	log *slog.Logger

	mu    sync.Mutex
	shown map[string]time.Time // by text
}

func (n *notices) show(notice engine.Notice) {
	if !notice.Recurs || n.due(notice.Text) {
		n.log.LogAttrs(context.Background(), notice.Level, notice.Text, notice.Attrs...)
	}
}

func (n *notices) waiting(w engine.Waiting) {
	const unremarkable, text = 5 * time.Second, "waiting for another lane, which may be replaying or on a member that is gone"
	if w.For > unremarkable && n.due(text) {
		n.log.Warn(text, "lane", w.Lane, "for", w.For.Round(time.Second))
	}
}

func (n *notices) due(text string) bool {
	const between = 30 * time.Second
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.shown[text]) < between {
		return false
	}
	if n.shown == nil {
		n.shown = map[string]time.Time{}
	}
	n.shown[text] = time.Now()
	return true
}
