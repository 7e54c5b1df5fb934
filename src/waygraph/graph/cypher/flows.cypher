// The busiest steps of a set of paths, or pairs of stations of a set of trips.
// :kind paths trips
// :param top => 20
MATCH (d:Dataset {name: $dataset})
MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
RETURN a.id AS source, a.name AS source_name, b.id AS target, b.name AS target_name, flow.count AS count
ORDER BY count DESC, source, target
LIMIT $top
