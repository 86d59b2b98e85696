package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Remarks follow the fields, and begin with a word that no field does.
const (
	remark         = "and "
	registryRemark = remark + "perhaps avro: or proto: fields, which --registry-url would show"
	listRemark     = remark + "a list %s, which gives no id: a record is kept or dropped whole, " +
		"so if the list holds events, send each as a record of its own"
)

// Fields is [dedup.Reader.Fields] for showing to the user, with remarks on what else the record holds.
func (r *Reader) Fields(record *batch.Record) ([]string, error) {
	if err := r.load(record, true); err != nil {
		return nil, err
	}
	fields := r.reader.Fields(&r.record)
	path, hasList := r.reader.List(&r.record)
	isJSON := slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, "json:") })
	switch {
	case hasList && path == "":
		fields = append(fields, fmt.Sprintf(listRemark, "that is the whole value"))
	case hasList:
		fields = append(fields, fmt.Sprintf(listRemark, "at "+path))
	case !r.hasRegistry && !isJSON && dedup.Framed(&r.record):
		fields = append(fields, registryRemark)
	}
	return fields, nil
}

// MergeFields gathers what [Reader.Fields] finds in several records: each field once, no more than an error can list,
// and then the first remark.
func MergeFields(fields, more []string) []string {
	const shown = 40
	var names, remarks []string
	for _, field := range slices.Concat(fields, more) {
		switch {
		case strings.HasPrefix(field, remark):
			remarks = append(remarks, field)
		case len(names) < shown && !slices.Contains(names, field):
			names = append(names, field)
		}
	}
	return append(names, remarks[:min(len(remarks), 1)]...)
}
