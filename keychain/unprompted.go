package keychain

// Unprompted returns a copy of s, for reading, with the items that can be read without asking a person. The others are
// missing from it. In the OS keychain this takes time for each item.
func (s *Store) Unprompted() (*Store, error) {
	var all memoryItems
	var err error
	switch items := s.items.(type) {
	case fileItems:
		all, err = items.load()
		return &Store{items: all, name: s.name}, err
	case chunked:
		own, _ := items.items.(osItems)
		all, err = own.unprompted()
	}
	return &Store{items: chunked{all}, name: s.name}, err
}
