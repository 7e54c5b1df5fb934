// Draw the roads within two steps of the junction $node.
// :kind paths network
// :phrase roads of $dataset around $node
MATCH (d:Dataset {name: $dataset})
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
WITH coalesce(network, d).waygraph_key AS key
MATCH (centre:Junction {waygraph_key: key}) USING INDEX centre:Junction(waygraph_key, id)
WHERE centre.id IN [toString($node), toIntegerOrNull($node)]
MATCH (centre)-[:ROAD*0..1]-()-[road:ROAD]-()
RETURN DISTINCT startNode(road) AS a, road, endNode(road) AS b
