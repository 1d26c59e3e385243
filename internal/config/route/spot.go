package route

import "fmt"

// DefaultToSpotChecks gives verify auto to a catch-all with its own TTL, unless a verify line says otherwise.
// It is for a route that takes a fall-back: that promises fresh answers on paths that nobody has looked at.
func (r *Route) DefaultToSpotChecks() {
	c := &r.Config
	if c.Verify == nil && !r.verifyOff && r.IsCatchAll() && c.TTL != Origin {
		c.Verify = &Verify{Auto: true}
	}
}

// HasSpotChecks reports whether verify auto is at work. Under observe each hit is compared in any case.
func (r *Route) HasSpotChecks() bool {
	return r.Config.Verify != nil && r.Config.Verify.Auto && !r.Config.Observe
}

// ShapesName names what the spot checks have learned about the route's paths.
// That survives a reload, unless the route's entries or the ignored paths change.
func (r *Route) ShapesName() string { return r.shapesName }

func (r *Route) nameShapes() {
	if r.HasSpotChecks() {
		r.shapesName = fmt.Sprintf("%s %q", r.Identity(), r.Config.Verify.Ignore)
	}
}
