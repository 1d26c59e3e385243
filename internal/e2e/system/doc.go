// Package system holds the black-box tests of events, sessions, gates, jobs and
// response shaping, and of the systems in examples/. It has no code of its own.
package system
