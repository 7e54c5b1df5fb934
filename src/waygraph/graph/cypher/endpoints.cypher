// The most common pairs of first and last junction. $rows: only these paths.
// :kind paths
// :param top => 20
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row)
WHERE p.row IS NOT NULL AND ($rows IS NULL OR p.row IN $rows)
MATCH (a)<-[:STARTS_AT]-(p)-[:ENDS_AT]->(b)
WITH a, b, sum(coalesce(p.weight, 1)) AS count
RETURN a.id AS origin, a.name AS origin_name, b.id AS destination, b.name AS destination_name, count
ORDER BY count DESC, origin, destination
LIMIT $top
