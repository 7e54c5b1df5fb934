// The data sets, with their kinds and sizes.
MATCH (d:Dataset) WHERE d.waygraph_key IS NOT NULL
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
RETURN d.name AS name, d.kind AS kind, d.count AS count, d.synthetic AS synthetic, network.name AS network
ORDER BY name
