// Draw one path, with the flow of all paths on each of its steps. $id: which path; by default the first.
// :kind paths
// :phrase path $id in $dataset
// :param id => null
MATCH (d:Dataset {name: $dataset})
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
MATCH (path:Path {waygraph_key: d.waygraph_key}) USING INDEX path:Path(waygraph_key, row)
WHERE path.row IS NOT NULL AND ($id IS NULL OR path.id = toString($id)) AND size(path.nodes) > 1
WITH d, coalesce(network, d).waygraph_key AS key, path, path.nodes AS nodes LIMIT 1
UNWIND range(0, size(nodes) - 2) AS step
MATCH (a:Junction {waygraph_key: key, id: nodes[step]}) USING INDEX a:Junction(waygraph_key, id)
UNWIND [(a)-[flow:FLOW]->(b) WHERE flow.waygraph_key = d.waygraph_key AND b.id = nodes[step + 1] | flow] AS flow
RETURN step, a, flow, endNode(flow) AS b, path, [(path)-[link:STARTS_AT|ENDS_AT]->() | link] AS ends
ORDER BY step
