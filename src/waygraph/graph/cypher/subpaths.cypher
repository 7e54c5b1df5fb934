// The most used subpaths of $order steps. $through: only those that visit one of these node ids.
// $along: only those that take one of these steps, each a pair of ids. $rows: only these paths.
// :param order => 2
// :param top => 20
// :param detailed => false
// :param through => null
// :param along => null
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (p:Path {waygraph_key: d.waygraph_key})
WHERE p.row IS NOT NULL AND ($rows IS NULL OR p.row IN $rows)
WITH CASE WHEN $detailed THEN coalesce(p.detail, p.nodes) ELSE p.nodes END AS nodes,
     coalesce(p.weight, 1) AS weight
UNWIND range(0, size(nodes) - $order - 1) AS i
WITH nodes[i..i + $order + 1] AS subpath, sum(weight) AS count
WITH sum(count) AS total, collect(CASE
  WHEN ($through IS NULL OR any(id IN subpath WHERE id IN $through))
   AND ($along IS NULL OR any(i IN range(0, $order - 1) WHERE subpath[i..i + 2] IN $along))
  THEN [subpath, count] END) AS found
UNWIND found AS item
RETURN item[0] AS subpath, item[1] AS count, toFloat(item[1]) / total AS share
ORDER BY count DESC, subpath
LIMIT $top
