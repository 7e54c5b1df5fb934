// Where simulation and observation differ: the steps whose share of all steps differs most.
// These are raw shares. `waygraph analyze anomalies --against` tests them.
// :kind paths trips
// :param top => 20
WITH COLLECT {
  UNWIND [$dataset, $other] AS name
  MATCH (d:Dataset {name: name})
  CALL (d) {
    MATCH ()-[flow:FLOW {waygraph_key: d.waygraph_key}]->() USING INDEX flow:FLOW(waygraph_key)
    RETURN toFloat(sum(flow.count)) AS total
  }
  RETURN [d.waygraph_key, total]
} AS sides
WHERE sides[0][1] > 0 AND sides[1][1] > 0
CALL (sides) {
  UNWIND [0, 1] AS side
  WITH side, sides[side][0] AS key
  MATCH (a)-[flow:FLOW {waygraph_key: key}]->(b) USING INDEX flow:FLOW(waygraph_key)
  // Only plain values are kept for each step, so that millions of them fit in memory.
  RETURN a.id AS source, b.id AS target, min(toString(side) + elementId(flow)) AS one,
         sum((1 - side) * flow.count) AS count, sum(side * flow.count) AS other_count
}
WITH source, target, one, count, other_count, count / sides[0][1] - other_count / sides[1][1] AS difference
ORDER BY abs(difference) DESC, source, target
LIMIT $top
MATCH (a)-[flow]->(b) WHERE elementId(flow) = substring(one, 1)
RETURN source, a.name AS source_name, target, b.name AS target_name, count, other_count, difference
ORDER BY abs(difference) DESC, source, target
