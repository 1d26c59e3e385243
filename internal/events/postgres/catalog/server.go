package catalog

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	oldestVersion = 14
	// spareSlots lets a reader start while the slot of the one before it is still there.
	spareSlots = 2
)

//go:embed server.sql
var serverQuery string

// Server is the settings of a server, and the rights of the role that has connected.
type Server struct {
	Version      int // as in 150004
	WALLevel     string
	IsStandby    bool
	IsRDS        bool
	StandbyNames string
	Application  string

	Role         string
	IsSuperuser  bool
	MayReplicate bool
	// Denied are the functions that the reader calls and the role may not.
	Denied []string

	MaxSlots   int
	Slots      int
	OwnSlots   int // those of a running cache
	MaxSenders int
	Senders    int

	HasPublication bool
	Standbys       []Standby
}

// ReadServer asks the server about itself.
func ReadServer(ctx context.Context, conn *pgx.Conn, publication string) (*Server, error) {
	server := new(Server)
	if err := QueryJSON(ctx, conn, serverQuery, server, publication); err != nil {
		return nil, fmt.Errorf("reading the server's settings: %w", err)
	}
	var err error
	server.Standbys, err = ReadStandbys(ctx, conn)
	return server, err
}

// IsTooOld reports whether the server lacks what the feed is built on.
func (s *Server) IsTooOld() bool { return s.major() < oldestVersion }

func (s *Server) major() int { return s.Version / 10000 }

// Findings are those about the server's settings and the role.
func (s *Server) Findings() []Finding {
	var found findings
	if s.IsTooOld() {
		found.fatal(fmt.Sprintf("the server is PostgreSQL %d: the feed needs %d or later", s.major(), oldestVersion))
	}
	if s.IsStandby {
		found.fatal("the server is a standby: give the address of the primary")
	}
	switch {
	case s.WALLevel == "logical":
	case s.IsRDS:
		found.fatal("wal_level is " + s.WALLevel + ": set rds.logical_replication to 1, and reboot the instance")
	default:
		found.fatal("wal_level is "+s.WALLevel+", not logical: change it, and restart the server",
			"ALTER SYSTEM SET wal_level = logical;")
	}
	if err := s.CheckStandbyNames(); err != nil {
		found.fatal(err.Error())
	}
	s.checkRole(&found)
	return found
}

// standbyName matches each name in synchronous_standby_names, with or without quotes.
var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s(),"]+`)

// CheckStandbyNames returns an error if the server would take the reader for a synchronous standby.
func (s *Server) CheckStandbyNames() error {
	for _, name := range standbyName.FindAllString(s.StandbyNames, -1) {
		name = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, `"`), `"`), `""`, `"`)
		if name == "*" || strings.EqualFold(name, s.Application) {
			return fmt.Errorf("synchronous_standby_names is %q, so the server would take the cache for a synchronous "+
				"standby, and confirm commits that no standby has: list the real standbys by name", s.StandbyNames)
		}
	}
	return nil
}

func (s *Server) checkRole(found *findings) {
	role := quote(s.Role)
	switch {
	case s.IsSuperuser:
		found.warn("the role " + s.Role + " is a superuser: one with LOGIN and REPLICATION is enough")
	case s.MayReplicate:
	case s.IsRDS:
		found.fatal("the role "+s.Role+" may not replicate", "GRANT rds_replication TO "+role+";")
	default:
		found.fatal("the role "+s.Role+" lacks REPLICATION", "ALTER ROLE "+role+" REPLICATION;")
	}
	if slices.ContainsFunc(s.Standbys, func(standby Standby) bool { return standby.IsHidden }) {
		found.warn("the role "+s.Role+" may not see how far the standbys have replayed, so each purge is repeated "+
			"after max_lag, which is too early for a standby that lags more", "GRANT pg_read_all_stats TO "+role+";")
	}
	for _, function := range s.Denied {
		found.fatal("the role "+s.Role+" may not call "+function, "GRANT EXECUTE ON FUNCTION "+function+" TO "+role+";")
	}
}

// Capacity is the findings about free slots and senders. Those that a running cache uses count as free.
func (s *Server) Capacity() []Finding {
	var found findings
	check := func(what, setting string, limit, used int) {
		used -= s.OwnSlots
		cure := fmt.Sprintf("ALTER SYSTEM SET %s = %d;", setting, used+spareSlots)
		switch free := limit - used; {
		case free < 1:
			found.fatal(fmt.Sprintf("no %s is free: raise %s, and restart the server", what, setting), cure)
		case free < spareSlots:
			found.warn(fmt.Sprintf("only one %s is free, so a takeover waits until the old reader's is gone: "+
				"raise %s, and restart the server", what, setting), cure)
		}
	}
	check("replication slot", "max_replication_slots", s.MaxSlots, s.Slots)
	check("WAL sender", "max_wal_senders", s.MaxSenders, s.Senders)
	return found
}
