// A table that joins two others often has no primary key.
exports.up = async (knex) => {
  await knex.schema.createTable("articles_tags", (table) => {
    table.integer("article").references("articles.id");
    table.string("tag");
  });
  await knex("articles_tags").del();
};

exports.down = (knex) => knex.schema.dropTable("articles_tags");
