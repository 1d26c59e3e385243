// Package postgres purges from the log of a PostgreSQL database.
//
// # The promise
//
// A node serves a route with table rules only while it can prove that each commit older than max_lag has been purged
// on all nodes. A write through the cache is answered only once its own commits have been. When the reader may have
// missed changes, which is called a gap, it purges all routes with table rules.
//
// One node of a fleet, the reader, follows the log through a temporary replication slot. Nodes whose table rules
// differ elect one reader for each rule set. Two readers at once only purge twice, so the election saves work, and
// nothing else depends on it.
//
// # The way of a change
//
// The slot receives the stream, and the decoder adds each change to a Batch in the inbox. The prover moves the batch
// to its backlog, and purges it once other sessions can see the commit. If the server has standbys, repeats sends the
// purge again when they have replayed the commit. DDL has no rows in the log, so catalogWatch looks for it.
//
// # The proof
//
//  1. A node reads its clock, and sends the reader that time as a question. It asks every 250 ms, or eight times per
//     max_lag if that is more often.
//  2. The reader samples the database: which commits are visible, and where the log ends.
//  3. If that part of the log may not be on disk, the reader has it flushed, since the stream carries nothing else.
//  4. Once the stream has reached that end, and the visible commits are purged on all nodes, the reader sends the time
//     back. That answer is the node's proof.
//  5. The node serves until max_lag after the time in its proof. It compares only readings of its own clock.
//
// A lost question or answer costs nothing but time, because the next answer covers all earlier questions.
//
// # The barrier
//
//  1. The backend answers a write, so the write has committed. The node holds the response back.
//  2. The node asks at once, and marks the question as urgent, so that the reader flushes the log without delay.
//  3. The response goes out when a proof arrives whose time is later than step 1. Writes share questions and proofs.
//  4. If none arrives within max_lag, or the feed is known to be down, the node purges all routes with table rules
//     itself, and then sends the response.
//
// # The takeover
//
//  1. The reader renews its claim in Redis every 500 ms, for 3 s. The other nodes look for the claim every 250 ms.
//  2. The reader fails. If it still can, it releases the claim and tells the others, who drop their proofs at once.
//  3. A node that finds no claim connects to Postgres, and takes the claim only if the server is fit to be read.
//  4. It makes a new slot. The server first waits for the write transactions that are open.
//  5. It purges all routes with table rules, for the commits that no slot has delivered. It does so again when a
//     transaction that was open at that moment ends, since its commit may lie before the slot's start.
//  6. It answers questions, and the nodes serve again.
//
// # When a node dies
//
// A reader that dies, is paused or is cut off answers no more questions, so each node stops serving within max_lag.
// Its claim runs out within 3 s, and the server drops its slot after 4 s of silence at the latest. The purges and
// repeats that it had not sent are covered by step 5 of the takeover. A reader gives up by itself when Postgres is
// silent for 3 s, when a purge fails, and when its slot would harm the server (see checkHarm). It then waits 750 ms,
// so that another node can go first.
//
// Any other node holds nothing that the feed needs. If it dies during a barrier, its client gets no response, and the
// reader still purges for the write.
package postgres
