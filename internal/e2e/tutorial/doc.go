// Package tutorial tests the manual: it runs the tutorial's commands, and follows every link.
package tutorial
