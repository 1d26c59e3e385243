// Package fleet is the protocol among the nodes that share a Redis. It decides when this node may use Redis's entries,
// when it may serve copies from memory, and when a purge or a fence has reached all nodes.
//
// # The promise
//
// Once Purge has returned nil, no node serves what the purge names. Once Fence has returned, no node that uses the
// cache serves what the fence names. A node that cannot keep these promises stops using the cache.
//
// # Trust and the memory permit
//
// Each node sends a heartbeat every 250 ms (beatInterval). It writes the node's line in the register, a hash that
// lists all nodes. A heartbeat earns two rights, each for 1 s (memoryPermit) from when it was sent:
//
//  1. The node sends the heartbeat. The script publishes a renewal on the node's own channel.
//  2. Redis replies with the standing fences. The node delivers the purges that it owes, and reads the fences that
//     are new to it. It is now Trusted: it may use the entries in Redis.
//  3. The renewal arrives on the subscription that also carries purges. The node has therefore applied each purge
//     that Redis ordered before the heartbeat. It now has the permit to serve from memory.
//
// A node that is paused or cut off loses both rights within that second, by its own clock.
//
// # Who reads the register
//
// If each heartbeat read all lines, Redis's work would grow with the square of the nodes. So the register holds a
// digest of the fleet: its epoch, its nodes, which of them are silent, and which have a will.
//
//  1. The first heartbeat to find the digest 500 ms old (digestLife) reads the register and the wills, and renews it.
//  2. Any other heartbeat reads them only if the digest has changed since its node last did.
//  3. A node that is not Trusted, or that waits for the writes of others, reads them in each heartbeat.
//
// All nodes send their heartbeats at the same moments, for the same reason: see nextBeat.
//
// Purges and fences do not rely on the digest. Each reads the register in the script that publishes it.
//
// # A purge
//
//  1. The writer erases the keys and marks in Redis.
//  2. One script publishes the purge and returns the register.
//  3. The writer applies the purge to its own memory. Each other node does too, and publishes a receipt on the
//     writer's channel.
//  4. The writer waits until each node in the register has sent its receipt or its permit is over: 1 s at most.
//
// Steps 1 and 2 are one script and one round trip, unless the purge is long or Redis is a Cluster.
//
// If Redis does not take the purge within 1.5 s (longestDelivery), the purge is owed. It waits in the outbox, and the
// node is not Trusted until a heartbeat has delivered it.
//
// # A fence
//
//  1. The writer stores the fence in Redis and sends it to each node, in one script.
//  2. It waits until each node has sent a receipt or its trust is over. A node regains trust only through a
//     heartbeat, which lists the fence.
//  3. The write goes to the backend, and is purged.
//  4. The writer lifts the fence, and waits 20 ms (liftWait) for the receipts. A node that lifts late only bypasses.
//
// # Settling after an outage
//
// While Redis was away, another node may have answered a write and kept its purge.
//
//  1. A node that reaches Redis again delivers what it owes, and says in its line that it owes nothing.
//  2. It stays out of the cache for 500 ms (shortestSettle), so that the others can find Redis too.
//  3. It then waits until each node that it knows of owes nothing, or 3 s (longestSettle) have passed.
//
// # When a node dies
//
// Writers wait for a dead node until its permit is over. The node itself may have died between a write's commit and
// its purge. So each node keeps a will in Redis: a purge of all that its writes could purge.
//
//  1. The node's heartbeat stores the will, whenever the config changes or Redis has lost it. Writes do nothing for it.
//  2. A node that stops with no open write and no owed purge withdraws its will.
//  3. Any other node's line leaves the register after 10 s (registerLife) of silence.
//  4. A node lists the wills whenever it reads the register, and so before it first uses the cache. For a will without
//     a line, it makes that purge and deletes the will. It also purges and lifts the dead node's fences.
//
// A node that was only paused stores its will again when it resumes.
//
// # When nodes differ in their routes
//
// A write purges only the routes of its own node's config. routes.go has how the others are purged later.
package fleet
