package verify

// Shapes counts the shapes that are known.
func (v *Verifier) Shapes() int { return len(v.shapes.all()) }
