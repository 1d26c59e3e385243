package personal

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// chunks reads a part's body: a run of byte strings, each after its length.
type chunks struct{ rest []byte }

func appendChunks(dst []byte, parts ...[]byte) []byte {
	for _, part := range parts {
		dst = binary.AppendUvarint(dst, uint64(len(part)))
		dst = append(dst, part...)
	}
	return dst
}

func (c *chunks) empty() bool { return len(c.rest) == 0 }

func (c *chunks) peek() []byte {
	ahead := *c
	return ahead.next()
}

// next takes a damaged chunk for the end.
func (c *chunks) next() []byte {
	size, n := binary.Uvarint(c.rest)
	if n <= 0 || size > uint64(len(c.rest)-n) {
		c.rest = nil
		return nil
	}
	data := c.rest[n:]
	c.rest = data[size:]
	return data[:size]
}

// nextRow passes over the row's sort key.
func (c *chunks) nextRow() []byte {
	c.next()
	return c.next()
}

// ownPart is the body of a viewer's part.
type ownPart struct {
	// doubt is empty, or inDoubt and perhaps dissents. It is stored in front of cameWith.
	doubt []byte
	// cameWith is the ETag of the shared rows that were in the same response.
	cameWith []byte
	// before and after are the text around the array.
	before, after []byte
	rows          chunks
}

func parseOwnPart(body []byte) (part ownPart) {
	c := chunks{body}
	first := c.next()
	part.cameWith = bytes.TrimLeft(first, inDoubt+dissents)
	part.doubt = first[:len(first)-len(part.cameWith)]
	part.before = c.next()
	part.after = c.next()
	part.rows = c
	return part
}

func (p *ownPart) encode() []byte {
	head := appendChunks(nil, slices.Concat(p.doubt, p.cameWith), p.before, p.after)
	return append(head, p.rows.rest...)
}
