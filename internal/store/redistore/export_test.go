package redistore

import "time"

// SetOverdueAfter spares a test the usual wait. It must come before the first Lookup.
func (s *Store) SetOverdueAfter(wait time.Duration) { s.fills.OverdueAfter = wait }
