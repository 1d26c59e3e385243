// The PG* variables of the environment name the server.
module.exports = { client: "pg", connection: {} };
