// The share of its network's junctions that a set of paths visits. $rows: only these paths.
// :kind paths
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row)
WHERE p.row IS NOT NULL AND ($rows IS NULL OR p.row IN $rows)
UNWIND p.nodes AS node
WITH d, count(DISTINCT node) AS visited
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
RETURN visited, network.count AS junctions, toFloat(visited) / network.count AS coverage
