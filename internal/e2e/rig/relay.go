package rig

import (
	"bytes"
	"io"
	"net"
	"testing"
)

// StartRelay relays to the target address, and returns the address to dial instead.
// Each piece of the target's answers passes through edit, which may delay it or change it in place.
func StartRelay(t testing.TB, target string, edit func(piece []byte)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayEdited(client, target, edit)
		}
	}()
	return listener.Addr().String()
}

func relayEdited(client net.Conn, target string, edit func([]byte)) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // Any error ends the connection.
	}()
	_, _ = io.Copy(client, editedReader{server, edit})
}

type editedReader struct {
	from io.Reader
	edit func([]byte)
}

func (r editedReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.edit(p[:n])
	return n, err
}

// HideInfo is an edit that misspells a field of INFO, as if the server did not report it.
func HideInfo(field string) func(piece []byte) {
	return func(piece []byte) {
		if at := bytes.Index(piece, []byte("\n"+field+":")); at >= 0 {
			piece[at+1] = '_'
		}
	}
}
