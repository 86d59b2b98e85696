// Package markdown writes the benchmarks' tables, and reads them back from the docs.
package markdown

import "strings"

// Table is rows of cells. The first row is the heading.
type Table [][]string

func (t Table) String() string {
	var text strings.Builder
	for i, row := range t {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}

// Find returns the first table in a document whose first cell is corner, or nil.
func Find(document, corner string) (table Table) {
	for line := range strings.Lines(document) {
		inner, isRow := strings.CutPrefix(strings.TrimSpace(line), "|")
		cells := strings.Split(strings.TrimSuffix(inner, "|"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		switch {
		case !isRow && table != nil:
			return table
		case !isRow, strings.Trim(inner, "|-: ") == "":
		case table != nil, cells[0] == corner:
			table = append(table, cells)
		}
	}
	return table
}
