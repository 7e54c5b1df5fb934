// How often paths visit each node, as two lists of equal length. $rows: only these paths.
// :kind paths
// :param detailed => false
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row)
WHERE p.row IS NOT NULL AND ($rows IS NULL OR p.row IN $rows)
WITH CASE WHEN $detailed THEN coalesce(p.detail, p.nodes) ELSE p.nodes END AS nodes,
     coalesce(p.weight, 1) AS weight
UNWIND nodes AS node
WITH node, sum(weight) AS visits
RETURN collect(node) AS nodes, collect(visits) AS visits
