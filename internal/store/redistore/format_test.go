package redistore

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const goldenStamp = 1_700_000_000_123

// goldens were written by format version 1. Each later release must open them whole: never write them again.
var goldens = map[string]struct {
	entry store.Entry
	seal  seal
}{
	"v1-plain.bin": {
		store.Entry{
			Status: 203,
			Body:   []byte(`{"id":7}`),
			ETag:   `"7a"`,
			Stamp:  goldenStamp,
			Header: store.Fields{
				{Name: "Content-Type", Value: "application/json"},
				{Name: "Link", Value: "</a>"},
				{Name: "Link", Value: "</b>"},
			},
			Trailer:   store.Fields{{Name: "Digest", Value: "x"}},
			Encodings: []store.Encoding{{Name: "zstd", Body: []byte{1, 2, 3}}, {Name: "gzip", Body: []byte{4, 5}}},
			Vary:      []string{"Accept-Language", "Origin"},
			Groups:    []string{"group:a", "group:b"},
			Terms: policy.Terms{
				Lifetime:             time.Minute,
				InitialAge:           1500 * time.Millisecond,
				StaleIfError:         time.Hour,
				StaleWhileRevalidate: 10 * time.Second,
				Public:               true,
				Validator:            true,
			},
		},
		seal{hard: 0xfedcba9876543210, soft: 3, groups: []nonce{1 << 51, 1<<19 + 2}},
	},
	"v1-packed.bin": {
		store.Entry{
			Status:   200,
			Body:     []byte(strings.Repeat(`{"id":7},`, 500)),
			ETag:     `"made"`,
			MadeETag: true,
			Stamp:    goldenStamp,
			Terms:    policy.Terms{Lifetime: 1 << 31 * time.Second, MustRevalidate: true, Validator: true},
		},
		seal{hard: 1},
	},
	"v1-signpost.bin": {store.Entry{Vary: []string{"Accept"}, Body: []byte{}, Stamp: goldenStamp}, seal{hard: 1}},
}

func golden(t testing.TB, name string) []byte {
	t.Helper()
	value, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// valueOf puts in front what the commit script does.
func valueOf(e *store.Entry, s seal) []byte {
	head := binary.BigEndian.AppendUint64(nil, formatVersion<<48|e.Stamp)[1:]
	return slices.Concat(head, []byte{0, 0, 0, 0}, encode(e, s)[scriptBytes:])
}

func wantDecoded(t *testing.T, value []byte, want *store.Entry, wantSeal seal) {
	t.Helper()
	got, gotSeal, err := decode(value)
	if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotSeal, wantSeal) {
		t.Fatalf("got %+v, %+v, %v\nwant %+v, %+v", got, gotSeal, err, want, wantSeal)
	}
}

func TestVersion1OpensWhole(t *testing.T) {
	for name, want := range goldens {
		t.Run(name, func(t *testing.T) { wantDecoded(t, golden(t, name), &want.entry, want.seal) })
	}
}

// An older node in the same fleet must be able to read what this one writes.
func TestVersion1IsStillWhatIsWritten(t *testing.T) {
	for _, name := range []string{"v1-plain.bin", "v1-signpost.bin"} { // S2 may pack the same bytes in another way
		want := goldens[name]
		if got := valueOf(&want.entry, want.seal); !bytes.Equal(got, golden(t, name)) {
			t.Errorf("%s is now written as %x", name, got)
		}
	}
}

func TestADamagedValueDoesNotOpen(t *testing.T) {
	const checksumAt = 17 // between the version and here lies what the scripts read
	for name := range goldens {
		value := golden(t, name)
		for i := range value {
			if _, _, err := decode(value[:i]); err == nil {
				t.Errorf("%s opens cut to %d bytes", name, i)
			}
			flipped := bytes.Clone(value)
			flipped[i] ^= 2
			if _, _, err := decode(flipped); err == nil && (i == 0 || i >= checksumAt) {
				t.Errorf("%s opens with byte %d changed", name, i)
			}
		}
	}
}

func randomEntry(r *rand.Rand) (*store.Entry, seal) {
	data := func(most int) []byte {
		data := make([]byte, r.IntN(most))
		alphabet := 1 + 255*r.IntN(2) // packs well, or not at all
		for i := range data {
			data[i] = byte(r.IntN(alphabet))
		}
		return data
	}
	text := func() string { return string(data(200)) }
	span := func() time.Duration { return time.Duration(r.Int64N(1<<r.IntN(42))) * time.Millisecond }
	coin := func() bool { return r.IntN(2) == 0 }
	s := seal{hard: r.Uint64(), soft: r.Uint64(), groupPlace: r.Int64N(1 << r.IntN(40))}
	e := &store.Entry{
		Status:     200 + r.IntN(400),
		Body:       data(1 << r.IntN(16)),
		ETag:       text(),
		MadeETag:   coin(),
		Prefetched: coin(),
		Stamp:      r.Uint64N(1 << 48),
		Terms: policy.Terms{
			Lifetime:             span(),
			InitialAge:           span(),
			StaleIfError:         span(),
			StaleWhileRevalidate: span(),
			Public:               coin(),
			MustRevalidate:       coin(),
			Validator:            coin(),
		},
	}
	for range r.IntN(12) {
		switch r.IntN(6) {
		case 0:
			e.Header = append(e.Header, store.Field{Name: text(), Value: text()})
		case 1:
			e.Trailer = append(e.Trailer, store.Field{Name: text(), Value: text()})
		case 2:
			e.Vary = append(e.Vary, text())
		case 3:
			e.Encodings = append(e.Encodings, store.Encoding{Name: text(), Body: data(500)})
		case 4:
			e.Asked = append(e.Asked, store.Field{Name: text(), Value: text()})
		default:
			e.Groups = append(e.Groups, text())
			s.groups = append(s.groups, nonce(r.Int64()))
		}
	}
	return e, s
}

func TestAnyEntryComesBackAsItWent(t *testing.T) {
	for seed := range uint64(1000) {
		e, s := randomEntry(rand.New(rand.NewPCG(seed, 0)))
		wantDecoded(t, valueOf(e, s), e, s)
	}
}

// FuzzDecode mends the checksum, or hardly any input would get past it.
func FuzzDecode(f *testing.F) {
	const (
		checksumAt = 17
		packingAt  = 21
	)
	for name := range goldens {
		f.Add(golden(f, name))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		value = bytes.Clone(value)
		if len(value) > packingAt {
			if size, _ := binary.Uvarint(value[packingAt+1:]); size > 1<<20 {
				t.Skip("it may be packed, and slow to allocate")
			}
			binary.BigEndian.PutUint32(value[checksumAt:], crc32.Checksum(value[packingAt:], castagnoli))
		}
		if e, s, err := decode(value); err == nil {
			again, _, err := decode(valueOf(e, s))
			if err != nil {
				t.Fatalf("%+v did not come back: %v", e, err)
			}
			if again.Status != e.Status || !bytes.Equal(again.Body, e.Body) || !slices.Equal(again.Header, e.Header) {
				t.Errorf("%+v came back as %+v", e, again)
			}
		}
	})
}
