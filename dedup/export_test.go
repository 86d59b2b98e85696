package dedup

// Screened counts the generations that have given up on their filter.
func (s *Store) Screened() (count int) {
	for _, g := range s.generations {
		if g.table.Screened() {
			count++
		}
	}
	return count
}
