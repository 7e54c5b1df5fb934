// Where paths go after the junction $node. $previous: only those that came to it from this junction.
// $rows: only these paths.
// :kind paths
// :param previous => null
// :param rows => null
MATCH (d:Dataset {name: $dataset})
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
// An id may be stored as text or as an integer.
WITH d, coalesce(network, d).waygraph_key AS key, [toString($previous), toIntegerOrNull($previous)] AS before
MATCH (here:Junction {waygraph_key: key}) USING INDEX here:Junction(waygraph_key, id)
WHERE here.id IN [toString($node), toIntegerOrNull($node)]
WITH d, key, before, here.id AS here
MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row)
WHERE p.row IS NOT NULL AND ($rows IS NULL OR p.row IN $rows)
WITH key, before, here, p.nodes AS nodes, coalesce(p.weight, 1) AS weight WHERE here IN nodes
UNWIND [i IN range(0, size(nodes) - 2)
        WHERE nodes[i] = here AND ($previous IS NULL OR i > 0 AND nodes[i - 1] IN before) | nodes[i + 1]] AS node
WITH key, node, sum(weight) AS count
WITH key, collect([node, count]) AS steps, sum(count) AS total
UNWIND steps AS step
OPTIONAL MATCH (there:Junction {waygraph_key: key, id: step[0]})
RETURN step[0] AS node, there.name AS name, step[1] AS count, toFloat(step[1]) / total AS probability
ORDER BY count DESC, node
