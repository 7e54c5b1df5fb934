// The most used subpaths of $order steps. $through: only those that visit one of these node ids.
// $along: only those that take one of these steps, each a pair of ids. $rows: only these paths.
// :kind paths
// :param order => 2
// :param top => 20
// :param detailed => false
// :param through => null
// :param along => null
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (p:Path {waygraph_key: d.waygraph_key}) USING INDEX p:Path(waygraph_key, row)
WHERE p.row IS NOT NULL AND ($rows IS NULL OR p.row IN $rows)
WITH CASE WHEN $detailed THEN coalesce(p.detail, p.nodes) ELSE p.nodes END AS nodes,
     coalesce(p.weight, 1) AS weight
WITH collect([nodes, weight]) AS paths,
     sum(CASE WHEN size(nodes) > $order THEN weight * (size(nodes) - $order) ELSE 0 END) AS total
UNWIND paths AS path
UNWIND range(0, size(path[0]) - $order - 1) AS i
// A copy, since Neo4j charges a bare slice with the memory of its whole path.
WITH total, [id IN path[0][i..i + $order + 1] | id] AS subpath, path[1] AS weight
WHERE ($through IS NULL OR any(id IN subpath WHERE id IN $through))
  AND ($along IS NULL OR any(i IN range(0, $order - 1) WHERE subpath[i..i + 2] IN $along))
WITH subpath, sum(weight) AS count, max(total) AS total
RETURN subpath, count, toFloat(count) / total AS share
ORDER BY count DESC, subpath
LIMIT $top
