// Parameters to try: a data set of one $kind, another like it, and a busy node and street.
// Data on a network comes first, and then observed data.
// :param kind => "paths"
OPTIONAL MATCH (d:Dataset {kind: $kind}) WHERE d.waygraph_key IS NOT NULL
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
WITH collect({d: d, network: network}) AS found
UNWIND found AS one
WITH found, one.d AS d, one.network AS network ORDER BY network IS NULL, d.synthetic, d.name LIMIT 1
WITH d, [x IN found WHERE x.d <> d AND coalesce(x.network, 0) = coalesce(network, 0) | x.d.name] AS others,
  COLLECT {
    MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
    WITH a, flow, b LIMIT 5000
    WITH a.id AS node, head([(a)-[road:ROAD]->(b) | road.name]) AS street, flow.count AS count
    RETURN [node, street] ORDER BY street IS NULL, count DESC, node LIMIT 1
  }[0] AS busy,
  COLLECT {
    MATCH (s:State {waygraph_key: d.waygraph_key, row: 0}) USING INDEX s:State(waygraph_key, row)
    RETURN s.nodes[-1]
  }[0] AS state
RETURN d.name AS dataset, coalesce(others[0], d.name) AS other, coalesce(busy[0], state) AS node, busy[1] AS street
