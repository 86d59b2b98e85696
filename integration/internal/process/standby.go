package process

import "strings"

// StandsBy reports whether a member's log says that its standbys have caught up since it last took its lanes.
func StandsBy(log string) bool {
	return strings.LastIndex(log, `msg="standbys ready"`) > strings.LastIndex(log, `msg="lanes ready"`)
}
