package redistore

import "time"

// SetOverdueAfter spares a test the usual wait. It must come before the first Lookup.
func (s *Store) SetOverdueAfter(wait time.Duration) { s.fills.OverdueAfter = wait }

// BeginToEnd takes the first step of the end of credentials, and tells no node.
func (s *Store) BeginToEnd(key string) (filled []string, err error) {
	filled, _, err = s.endCredentials([]string{key})
	return filled, err
}
