package exact

// Pages counts the table's pages.
func (t *Table) Pages() int64 { return (t.Mark().size + pageSize - 1) / pageSize }

// Scan visits the entries of the pages [from, to) in order, and leaves the cache alone. An ID is valid during its visit.
func (t *Table) Scan(from, to int64, visit func(Entry)) error {
	var space []byte
	for from < to {
		var pages []byte
		end := to
		if from >= t.written {
			pages = t.buffer[(from-t.written)*pageSize:]
		} else {
			end = min(to, t.written, from+ioPages)
			size := int(end-from) * pageSize
			space = doubled(space, size)
			pages = space[:size]
			if err := t.entries.read(from, pages); err != nil {
				return err
			}
		}
		for at := 0; from < end; at, from = at+pageSize, from+1 {
			if _, err := eachInPage(pages[at:], visit); err != nil {
				return err
			}
		}
	}
	return nil
}
