package rig

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// WantEqual checks one value.
func WantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// WantSame checks a list, and its order.
func WantSame[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// WantText checks that a text holds each part, with runs of spaces as one.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	oneLine := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(oneLine, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
