// Where simulation and observation differ: the steps whose share of all steps differs most.
// These are raw shares. `waygraph analyze anomalies --against` tests them.
// :kind paths trips
// :param top => 20
UNWIND [[1, $dataset], [0, $other]] AS side
MATCH (d:Dataset {name: side[1]})
MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
WITH a.id AS source, b.id AS target, min([1 - side[0], a, b]) AS ends,
     sum(side[0] * flow.count) AS count, sum((1 - side[0]) * flow.count) AS other_count
WITH collect([ends[1], ends[2], count, other_count]) AS steps,
     toFloat(sum(count)) AS total, toFloat(sum(other_count)) AS other_total
WHERE total > 0 AND other_total > 0
UNWIND steps AS step
WITH step[0] AS a, step[1] AS b, step[2] AS count, step[3] AS other_count,
     step[2] / total - step[3] / other_total AS difference
ORDER BY abs(difference) DESC, a.id, b.id
LIMIT $top
RETURN a.id AS source, a.name AS source_name, b.id AS target, b.name AS target_name, count, other_count, difference
