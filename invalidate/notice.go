package invalidate

import "encoding/json"

// Notice is a purge as it is published on <prefix>purges.
type Notice struct {
	Version int      `json:"v"`
	Keys    []string `json:"keys"`
	Groups  []string `json:"groups"`
	// Routes were purged whole or in part; Marks says which.
	Routes []string `json:"routes"`
	Soft   bool     `json:"soft"`
	Cause  string   `json:"cause"`
	All    bool     `json:"all,omitempty"`
	Marks  []string `json:"marks,omitempty"`
	// Spared are the carriers that the marks of their class do not reach.
	Spared []string `json:"spared,omitempty"`
	// Node waits for each other node to confirm ID.
	Node string `json:"node,omitempty"`
	ID   string `json:"id,omitempty"`
}

// Notice spells the purge for its channel.
func (p *Purge) Notice() *Notice {
	list := func(names []string) []string { return append([]string{}, names...) } // [] rather than null
	return &Notice{
		Version: 1,
		Keys:    list(p.Keys),
		Groups:  list(p.Groups),
		Routes:  list(p.touchedRoutes()),
		Soft:    p.Soft,
		Cause:   p.Cause,
		All:     p.All,
		Marks:   p.Marks(),
		Spared:  p.Spared,
	}
}

// ParseNotice reads a message of the channel. One that it cannot read may have meant anything.
func ParseNotice(message string) *Notice {
	var notice Notice
	if err := json.Unmarshal([]byte(message), &notice); err != nil || notice.Version != 1 {
		notice.All = true
	}
	if notice.Marks == nil {
		notice.Marks = (&Purge{Groups: notice.Groups, Routes: notice.Routes}).Marks()
	}
	return &notice
}
