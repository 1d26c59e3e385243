package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

type event struct {
	Type      string `json:"type"`
	ID        int    `json:"id"`
	Buyer     string `json:"buyer,omitempty"`
	Recipient string `json:"recipient,omitempty"`
	Winner    string `json:"winner,omitempty"`
	TxHash    string `json:"txHash,omitempty"`
}

// fields is the event as a stream entry.
func (e event) fields() []any {
	return []any{"type", e.Type, "id", e.ID, "buyer", e.Buyer, "recipient", e.Recipient, "winner", e.Winner}
}

type raffle struct {
	ID      int    `json:"id"`
	Status  string `json:"status"`
	Tickets int    `json:"tickets"`
	Winner  string `json:"winner,omitempty"`
}

type user struct {
	Address string `json:"address"`
	Tickets int    `json:"tickets"`
	Wins    int    `json:"wins"`
}

// ledger is what the indexer has learnt from the chain.
type ledger struct {
	raffles map[int]*raffle
	users   map[string]user
	events  []event
}

func newLedger() *ledger {
	return &ledger{
		raffles: map[int]*raffle{1: {ID: 1, Status: "open"}, 2: {ID: 2, Status: "open"}},
		users:   map[string]user{},
	}
}

func (l *ledger) apply(e event) error {
	r := l.raffles[e.ID]
	switch {
	case r == nil && e.Type == "RaffleCreated":
		l.raffles[e.ID] = &raffle{ID: e.ID, Status: "open"}
	case r == nil:
		return fmt.Errorf("no raffle %d", e.ID)
	case e.Type == "TicketPurchased":
		r.Tickets++
		l.credit(e.Buyer, 1, 0)
	case e.Type == "TicketRefunded":
		r.Tickets--
		l.credit(e.Recipient, -1, 0)
	case e.Type == "RaffleFinalized":
		r.Status = "finalized"
		r.Winner = e.Winner
		l.credit(e.Winner, 0, 1)
	case e.Type == "RaffleCancelled":
		r.Status = "cancelled"
	default:
		return fmt.Errorf("cannot apply %q to raffle %d", e.Type, e.ID)
	}
	l.events = append(l.events, e)
	return nil
}

func (l *ledger) credit(address string, tickets, wins int) {
	u := l.user(address)
	u.Tickets += tickets
	u.Wins += wins
	l.users[address] = u
}

func (l *ledger) user(address string) user {
	u := l.users[address]
	u.Address = address
	return u
}

func (l *ledger) withStatus(status string) []*raffle {
	found := []*raffle{}
	for _, id := range slices.Sorted(maps.Keys(l.raffles)) {
		r := l.raffles[id]
		if status == "" || r.Status == status {
			found = append(found, r)
		}
	}
	return found
}

func (l *ledger) ranking(by string) []user {
	score := func(u user) int { return u.Wins }
	if by == "tickets" {
		score = func(u user) int { return u.Tickets }
	}
	users := slices.AppendSeq([]user{}, maps.Values(l.users))
	slices.SortFunc(users, func(a, b user) int {
		return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(a.Address, b.Address))
	})
	return users
}

func (l *ledger) stats() map[string]int {
	return map[string]int{"raffles": len(l.raffles), "finalized": len(l.withStatus("finalized"))}
}

func (l *ledger) history(raffleID, txHash string) []event {
	found := []event{}
	for _, e := range l.events {
		if (raffleID == "" || raffleID == strconv.Itoa(e.ID)) && (txHash == "" || txHash == e.TxHash) {
			found = append(found, e)
		}
	}
	return found
}
