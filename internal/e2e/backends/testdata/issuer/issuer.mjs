// Runs oauth2-mock-server at a port of loopback, with one new key of an algorithm.
import { OAuth2Server } from "oauth2-mock-server";

const [port, algorithm] = process.argv.slice(2);
const server = new OAuth2Server();
await server.issuer.keys.generate(algorithm);
server.issuer.url = `http://127.0.0.1:${port}`;
await server.start(Number(port), "127.0.0.1");
