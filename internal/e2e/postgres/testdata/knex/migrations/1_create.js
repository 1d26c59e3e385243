exports.up = (knex) =>
  knex.schema
    .createTable("articles", (table) => {
      table.increments();
      table.string("title").index();
      table.enu("state", ["draft", "public"], { useNative: true, enumName: "state" });
    })
    .createView("titles", (view) => view.as(knex("articles").select("id")));

exports.down = (knex) => knex.schema.dropView("titles").dropTable("articles").raw("DROP TYPE state");
