package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/pipeline/audit"
)

// adviseOnFaults names the likeliest cause of a report's faults, and the next step.
func adviseOnFaults(r *audit.VerifyReport) string {
	const otherFlags = "if the run had another --id, --window, --scope or --dead-letter, pass those"
	switch {
	case r.Repair != nil:
		advice := fmt.Sprintf("the id %s is overused, and events that have it were dropped: ", describeID(r.Overused.Listed[0].Parts))
		return advice + "the report says how to deliver them; if they really are copies, pass --max-copies unlimited"
	case r.Group != nil && len(r.Group.OtherSettings) > 0:
		return fmt.Sprintf("group %s has other settings: pass %s", r.Group.Name, strings.Join(r.Group.OtherSettings, " "))
	case r.Group != nil && r.Group.Kdedup && !r.Group.Rebuilt:
		return "if the run had --dead-letter, pass that; if the output held records before the group began, pass --since"
	}
	return otherFlags + "; for a past that was written under other settings or by another program, pass --since"
}

// describeDoubt says why an output with no faults is not proven right, and what would settle that.
func describeDoubt(r *audit.VerifyReport) (doubt, advice string) {
	pending := humanize.Comma(r.Pending)
	switch {
	case r.InputRecords == 0:
		return "nothing was judged, as there are no input records", "check --input, or verify again once the group has copied some"
	case r.Pending > 0 && r.Group == nil:
		return pending + " records are missing from its end, and no group's positions tell whether they are lost or still to come",
			"name the deduplicator's group with --group, and grant the rights to read it; if it has finished, pass --complete"
	case r.Pending > 0 && r.Group.Repairing:
		return pending + " records are missing, and the repair has not finished", "run the group until it has caught up, and verify again"
	case r.Pending > 0:
		return "nothing was judged, as the group has yet to copy the input", "run the group, and verify again"
	}
	return "nothing was judged, as all the records are before --since, or cut by retention or compaction",
		"give an earlier --since, or verify again once the group has copied more"
}

// printRepair gives the commands that deliver the lost events of overused ids.
func printRepair(table io.Writer, r *audit.VerifyReport) {
	if r.Repair == nil {
		return
	}
	group, first := "GROUP", "take the output over with kdedup rebuild"
	if r.Group != nil && r.Group.Kdedup {
		group, first = r.Group.Name, "stop the group"
	}
	from := "earliest"
	if !r.Repair.From.IsZero() {
		from = r.Repair.From.Format(time.RFC3339)
	}
	command := fmt.Sprintf("kdedup rebuild --group %s --repair-from %s", group, from)
	if r.Repair.Without {
		command += " --without FILE"
	}
	fmt.Fprintf(table, "To deliver the lost events, %s, run this with your connection's flags, and run the group again:\n  %s\n", first, command)
	if !r.Repair.Without {
		return
	}
	fmt.Fprintln(table, "FILE has these lines:")
	for _, id := range r.Overused.Listed {
		if id.Lost > 0 && !id.KnownToGroup && id.Parts != nil {
			fmt.Fprintln(table, asListed(id.Parts))
		}
	}
}

// asListed spells an id as a line of a file for rebuild --without, with nothing that a terminal would not simply show.
func asListed(parts []string) string {
	members := make([]string, len(parts))
	for i, part := range parts {
		members[i] = part
		isJSON := json.Valid([]byte(part))
		if asText(part) != part || strings.TrimSpace(part) != part || (len(parts) > 1 && !isJSON) {
			members[i] = asJSONText(part)
		}
	}
	if len(parts) == 1 {
		return members[0]
	}
	return "[" + strings.Join(members, ",") + "]"
}

// asJSONText quotes text in ASCII, where [json.Marshal] would leave some unprintable characters as they are.
func asJSONText(text string) string {
	quoted := []byte{'"'}
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || unit == '"' || unit == '\\' {
			quoted = fmt.Appendf(quoted, `\u%04x`, unit)
		} else {
			quoted = append(quoted, byte(unit))
		}
	}
	return string(append(quoted, '"'))
}
