// The streets on which paths travel furthest. Of several roads between two junctions, the shortest counts.
// :kind paths
// :param top => 20
MATCH (d:Dataset {name: $dataset})
MATCH (a)-[flow:FLOW {waygraph_key: d.waygraph_key}]->(b) USING INDEX flow:FLOW(waygraph_key)
WITH flow.count AS count,
     reduce(best = null, road IN [(a)-[road:ROAD]->(b) | road] |
            CASE WHEN best.length <= road.length THEN best ELSE road END) AS road
WHERE road.name IS NOT NULL
RETURN road.name AS street, sum(count * road.length) / 1000 AS kilometres, max(count) AS peak
ORDER BY kilometres DESC, street
LIMIT $top
