// Of the subpaths of $order steps in either set of paths, the share that is in both.
// Order 0 compares nodes and order 1 roads. $rows, $other_rows: only these paths.
// :kind paths
// :param order => 0
// :param detailed => false
// :param rows => null
// :param other_rows => null
UNWIND [[1, $dataset], [2, $other]] AS pair
WITH pair[0] AS side, pair[1] AS name
MATCH (d:Dataset {name: name})
MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row)
WHERE p.row IS NOT NULL AND CASE side
  WHEN 1 THEN $rows IS NULL OR p.row IN $rows
  ELSE $other_rows IS NULL OR p.row IN $other_rows END
WITH side, CASE WHEN $detailed THEN coalesce(p.detail, p.nodes) ELSE p.nodes END AS nodes
UNWIND range(0, size(nodes) - $order - 1) AS i
// A copy, since Neo4j charges a bare slice with the memory of its whole path.
WITH [id IN nodes[i..i + $order + 1] | id] AS subpath, max(side) - min(side) AS in_both
WITH sum(in_both) AS shared, count(*) AS either
RETURN shared, either, CASE WHEN either > 0 THEN toFloat(shared) / either END AS jaccard
