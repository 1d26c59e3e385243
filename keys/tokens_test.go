package keys

import "testing"

func TestASocketSignsInByItsQueryOrSubprotocol(t *testing.T) {
	const protocol = "Sec-WebSocket-Protocol: "
	for r, want := range map[*Request]bool{
		request("GET /ws?room=1&access_token=a"):            true,
		request("GET /ws?Api%5FKey=a"):                      true,
		request("GET /ws?ticket=a"):                         true,
		request("GET /ws?t=eyJ0.e30.c2ln"):                  true,
		request("GET /ws", protocol+"chat, eyJ0.e30.c2ln"):  true,
		request("GET /ws", protocol+"Bearer, a"):            true,
		request("GET /ws?EIO=4&transport=websocket&sid=a"):  false,
		request("GET /ws?q=token"):                          false,
		request("GET /ws", protocol+"graphql-transport-ws"): false,
	} {
		if got := SocketHasToken(r.HTTP); got != want {
			t.Errorf("%s %v: got %t", r.HTTP.URL, r.HTTP.Header, got)
		}
	}
}
