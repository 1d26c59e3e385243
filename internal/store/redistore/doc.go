// Package redistore keeps entries in Redis, with copies in this process's memory. Package fleet tells the other nodes
// of each purge, and docs/internals/stored-format.md has the keys and values.
//
// It promises that once a purge has reached Redis, no lookup finds what it named, and no fill that began before it
// can store a response that counts. Each check compares something that was read before the fetch with what Redis
// holds now. So a key that Redis loses, by eviction or by a DEL, costs a miss and never revives an entry.
//
// # The fill lease
//
// The lease lets one request in the fleet fetch a variant, and lets a purge of the key void that fetch.
//
//  1. A lookup finds no fresh variant. The same script writes a lease into the key's hash, for 2.5 s.
//  2. The leader calls the backend, and renews the lease every 500 ms. Each renewal also checks the marks.
//  3. Other lookups find the lease and wait. One goroutine on each node polls it, every 4 to 50 ms.
//  4. The commit stores the variant only if the lease is still there. A purge or a DEL of the key has removed it.
//  5. The waiters see that the lease is gone, and look again.
//
// If the leader's node dies, the lease runs out within 2.5 s and a waiter takes it. If the backend hangs, the waiters
// elect one more leader every 5 s, and the first commit wins. Nobody waits for more than 30 s.
//
// # Marks
//
// A mark lets one step purge any number of entries: those of a route, a group, or some of a route's params.
//
//  1. Each lookup reads the nonce of each of the slot's marks. If a mark has none, the lookup draws one.
//  2. The commit seals the entry with a digest of the nonces from step 1, and of Redis's epoch.
//  3. A purge removes the mark. A soft purge adds one to its nonce instead.
//  4. The next lookup draws a new nonce, so the digest differs and the entry is void.
//  5. A sweep frees the entries that the mark listed.
//
// A mark lives as long as its longest entry, and for 2.5 s after any read. If a node dies before step 5, the void
// entries stay until they expire or are replaced.
//
// # The group log
//
// A response may name groups that were not known at step 1 above. The root mark logs the latest 10,000 group purges,
// each with its place in their order, so that such a fill can tell whether it was purged meanwhile.
//
//  1. The lookup reads the latest place.
//  2. A purge of a group first logs it, and then removes its mark.
//  3. After the fetch, the commit reads the nonces of the groups, and then the log from the place of step 1.
//  4. It stores nothing if that part of the log names one of its groups, or no longer reaches back so far.
//  5. A hit reads the marks of only those of its groups that were logged after the entry's place.
//
// If a node dies in the middle of step 2, the purge was never reported as done, and the log entry only costs a read.
//
// # The end of credentials
//
// Each set of credentials with private entries has a record, which works as a mark does. It is no group, because
// anybody can make up credentials and end them, and that must not fill the group log or reach other nodes.
//
//  1. The lookup reads or draws the record's nonce. The commit seals the entry with it, and marks the record filled.
//  2. The end removes the nonce, which voids the entries and the fills in progress.
//  3. Only if the record was filled are the nodes told, so that they drop their copies.
//  4. Until they have confirmed, the record says that it is ending, and a second end tells them too.
//
// If the node dies after step 2, the other nodes drop their copies when Redis reports the change of the record.
//
// # Room
//
// The cache stays below a limit in Redis's memory, which redisconn.Memory gives. Each node measures the memory every
// 250 ms, and after each megabyte that it stores. A commit that does not fit first frees the entries that would expire
// first. If the cache's own entries are too few to help, lookups go on finding hits but take no lease.
package redistore
