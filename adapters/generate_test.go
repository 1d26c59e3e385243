package adapters_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Each table of the property test has these columns. Their values are few, so that changes often meet statements.
var (
	columnNames = []string{"id", "x", "s", "v", "u"}
	columnTypes = map[string]string{"id": "integer", "x": "integer", "s": "text", "v": "text", "u": "uuid"}
	valuesOf    = map[string][]string{
		"integer": {"0", "1", "2", "3", "4"},
		"text":    {"a", "b", "A", "a", "b", "A", "a ", "", "') AND (1", "1"},
		"uuid":    {"000000ab-0000-0000-0000-000000000001", "000000ab-0000-0000-0000-000000000002"},
	}
)

// A parameter is one value, which may be NULL, or an array.
type parameter struct {
	values  []string
	isArray bool
}

func (p parameter) wire() []byte {
	switch {
	case p.isArray:
		return arrayOf(p.values)
	case p.values == nil:
		return nil
	}
	return []byte(p.values[0])
}

func arrayOf(values []string) []byte {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, strconv.Quote(value))
	}
	return []byte("{" + strings.Join(quoted, ",") + "}")
}

// A generator writes one random statement. A scope lists the aliases that an expression may name.
type generator struct {
	*rand.Rand
	parameters []parameter
	aliases    int
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (g *generator) oneOf(choices ...string) string { return pick(g.Rand, choices...) }
func (g *generator) chance(percent int) bool        { return g.IntN(100) < percent }

func (g *generator) statement() string {
	if !g.chance(10) {
		return g.query(nil, pick(g.Rand, 1, 1, 2, 2, 3))
	}
	// The results of InitPlans are printed like parameters.
	initPlan := func() string {
		return fmt.Sprintf("(select max(%s)::int from %s i where %s)",
			g.oneOf("id", "x"), g.oneOf("a", "b", "p"), g.condition([]string{"i"}, 0))
	}
	return fmt.Sprintf("select %s, * from %s t where %s = %s and (x >= %s or true)",
		initPlan(), g.oneOf("a", "b"), g.oneOf("id", "x"), initPlan(), g.argument("integer"))
}

func (g *generator) query(outer []string, depth int) string {
	from, alias := g.source(outer, depth)
	scope := []string{alias}
	for range pick(g.Rand, 0, 0, 1, 1, 2) * min(depth, 1) {
		clause, joined := g.join(outer, scope, depth)
		from += clause
		scope = append(scope, joined)
	}
	var list []string
	for _, name := range columnNames {
		list = append(list, g.oneOf(scope...)+"."+name)
	}
	where := g.condition(slices.Concat(scope, outer), depth)
	return fmt.Sprintf("select %s from %s where %s", strings.Join(list, ", "), from, where)
}

func (g *generator) join(outer, scope []string, depth int) (clause, alias string) {
	left, kind := g.column(scope, "")
	if g.chance(20) {
		source, inner := g.source(nil, 0)
		right, _ := g.column([]string{inner}, kind)
		where := right + " = " + left
		if g.chance(50) {
			where = g.condition(append([]string{inner}, scope...), 1)
		}
		return fmt.Sprintf(" %s join lateral (select * from %s where %s order by 1,2,3,4,5 limit 1) %sl on true",
			g.oneOf("", "left"), source, where, inner), inner + "l"
	}
	source, alias := g.source(outer, depth-1)
	right, _ := g.column([]string{alias}, kind)
	clause = fmt.Sprintf(" %s join %s on %s = %s", g.oneOf("", "", "left", "right", "full"), source, left, right)
	if g.chance(30) {
		clause += " and " + g.condition(append([]string{alias}, scope...), 0)
	}
	return clause, alias
}

func (g *generator) source(outer []string, depth int) (source, alias string) {
	g.aliases++
	alias = fmt.Sprint("t", g.aliases)
	inner := func() string { return g.query(outer, depth-1) }
	switch n := g.IntN(100); {
	case depth > 0 && n < 10:
		source = fmt.Sprintf("(%s order by 1,2,3,4,5 limit 2)", inner())
	case depth > 0 && n < 17:
		source = fmt.Sprintf("(%s %s %s)", inner(), g.oneOf("union all", "union", "except", "intersect"), inner())
	case depth > 0 && n < 21:
		source = fmt.Sprintf("(select %s::int id, 1 x, %s::text s, %s::varchar v, null::uuid u "+
			"union all select 2, 3, 'b', 'b', null)", g.argument("integer"), g.argument("text"), g.argument("text"))
	case depth > 0 && n < 25:
		source = fmt.Sprintf("(select count(*)::int id, x, min(s) s, v, u from (%s) g group by %s)",
			inner(), g.oneOf("x, v, u", "rollup (x, v, u)"))
	case depth > 0 && n < 28:
		source = fmt.Sprintf("(with c as %s (%s) select * from c)", g.oneOf("", "materialized"), inner())
	case n < 90:
		source = g.oneOf("a", "a", "b", "b", "r", "w")
	default:
		source = g.oneOf("p", "h", "wu")
	}
	return source + " " + alias, alias
}

// column picks a column of a type, or of any type.
func (g *generator) column(scope []string, kind string) (column, columnType string) {
	for {
		if name := g.oneOf(columnNames...); kind == "" || columnTypes[name] == kind {
			return g.oneOf(scope...) + "." + name, columnTypes[name]
		}
	}
}

func (g *generator) condition(scope []string, depth int) string {
	column, kind := g.column(scope, "")
	inner := func() string { return g.condition(scope, depth-1) }
	switch n := g.IntN(100); {
	case n < 25, n >= 60 && depth <= 0:
		return column + " = " + g.argument(kind)
	case n < 30:
		return g.argument(kind) + " = " + column
	case n < 38:
		return fmt.Sprintf("%s %s (%s, %s)", column, g.oneOf("in", "in", "not in"), g.argument(kind), g.argument(kind))
	case n < 44:
		values := []string{g.oneOf(valuesOf[kind]...), g.oneOf(valuesOf[kind]...)}[:g.IntN(3)]
		return fmt.Sprintf("%s = %s(%s)", column, g.oneOf("any", "any", "all"), g.bind(parameter{values, true}))
	case n < 50:
		return fmt.Sprintf("%s %s %s", column, g.oneOf("<>", "<", ">=", "is not distinct from"), g.argument(kind))
	case n < 60:
		other, _ := g.column(scope, kind)
		return column + " = " + other
	case n < 80:
		return fmt.Sprintf("(%s %s %s)", inner(), g.oneOf("and", "and", "and", "or"), inner())
	case n < 84:
		form := g.oneOf("not (%s)", "(%s) is not true", "coalesce(%s, true)", "case when %s then false else true end")
		return fmt.Sprintf(form, inner())
	}
	return g.subquery(scope, column, kind, depth)
}

func (g *generator) subquery(scope []string, column, kind string, depth int) string {
	source, alias := g.source(scope, depth-1)
	inner := []string{alias}
	selected, _ := g.column(inner, kind)
	if g.chance(50) {
		inner = append(inner, scope...)
	}
	query := fmt.Sprintf("select %s from %s where %s", selected, source, g.condition(inner, depth-1))
	return g.oneOf(
		"exists ("+query+")",
		"not exists ("+query+")",
		column+" in ("+query+")",
		column+" not in ("+query+")",
		column+" = ("+query+" order by 1 limit 1)",
	)
}

func (g *generator) argument(kind string) string {
	value := g.oneOf(valuesOf[kind]...)
	switch n := g.IntN(100); {
	case n < 5:
		return g.bind(parameter{})
	case n < 12 && kind == "text":
		return g.bind(parameter{values: []string{value}}) +
			g.oneOf("::varchar", "::varchar(1)", "::citext", "::bpchar", "::name")
	case n < 12 && kind == "integer":
		return g.bind(parameter{values: []string{value}}) + g.oneOf("::bigint", "::numeric")
	case n < 70:
		return g.bind(parameter{values: []string{value}})
	case kind == "integer":
		return g.oneOf(value, "'0"+value+"'")
	}
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}

func (g *generator) bind(p parameter) string {
	g.parameters = append(g.parameters, p)
	return fmt.Sprint("$", len(g.parameters))
}
