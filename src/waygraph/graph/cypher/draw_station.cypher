// Draw the busiest flows to and from the station with the id or name $node.
// :kind trips
// :phrase flows of $dataset at station $node
// :param top => 15
MATCH (d:Dataset {name: $dataset})
MATCH (station:Station {waygraph_key: d.waygraph_key}) USING INDEX station:Station(waygraph_key, id)
WHERE station.id IS NOT NULL AND toString($node) IN [station.id, station.name]
MATCH (station)-[flow:FLOW]-()
WITH DISTINCT startNode(flow) AS a, flow, endNode(flow) AS b
RETURN a, flow, b
ORDER BY flow.count DESC, a.id, b.id
LIMIT $top
