// Draw the first $top routes that go along a street, in one set of paths or by default in each.
// :kind paths
// :phrase routes through $street
// :phrase routes of $dataset through $street
// :param dataset => null
// :param top => 5
MATCH (d:Dataset)-[:ON_NETWORK]->(network:Dataset) WHERE $dataset IS NULL OR d.name = $dataset
CALL (d) {
  MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
  WHERE any(name IN [(a)-[road:ROAD]->(b) | road.name] WHERE toLower(name) = toLower($street))
  RETURN collect([a.id, b.id]) AS along, collect(DISTINCT a.id) AS starts
}
WITH d, network, along, starts WHERE along <> []
CALL (d, along, starts) {
  MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row) WHERE p.row IS NOT NULL
  WITH p.nodes AS nodes
  WHERE any(i IN range(0, size(nodes) - 2) WHERE nodes[i] IN starts AND nodes[i..i + 2] IN along)
  RETURN nodes LIMIT $top
}
UNWIND range(0, size(nodes) - 2) AS i
WITH DISTINCT d, network, nodes[i] AS source, nodes[i + 1] AS target
MATCH (a:Junction {waygraph_key: network.waygraph_key, id: source}) USING INDEX a:Junction(waygraph_key, id)
UNWIND [(a)-[flow:FLOW]->(b) WHERE flow.waygraph_key = d.waygraph_key AND b.id = target | flow] AS flow
RETURN a, flow, endNode(flow) AS b
