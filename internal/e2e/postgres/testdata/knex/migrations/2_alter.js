exports.up = (knex) =>
  knex.schema.alterTable("articles", (table) => {
    table.text("title").alter();
    table.integer("stars").defaultTo(0);
    table.renameColumn("state", "status");
  });

exports.down = (knex) => knex.schema.alterTable("articles", (table) => table.renameColumn("status", "state"));
