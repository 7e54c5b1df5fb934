// Draw the busiest steps of a set of paths, or pairs of stations of a set of trips.
// :kind paths trips
// :phrase busiest flows in $dataset
// :param top => 25
MATCH (d:Dataset {name: $dataset})
MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
RETURN a, flow, b
ORDER BY flow.count DESC, a.id, b.id
LIMIT $top
