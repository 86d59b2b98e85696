package identity

import "slices"

// MergeFields gathers what [Reader.Fields] finds in several records: each field once, and no more than an error can list.
func MergeFields(fields, more []string) []string {
	const shown = 40
	for _, field := range more {
		if len(fields) < shown && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}
