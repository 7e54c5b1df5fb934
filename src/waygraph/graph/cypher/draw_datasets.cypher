// Draw the data sets, and which was made from which.
// :phrase data sets
MATCH (d:Dataset) WHERE d.waygraph_key IS NOT NULL
OPTIONAL MATCH (d)-[link:ON_NETWORK|DERIVED_FROM]->(source:Dataset)
RETURN d, link, source
