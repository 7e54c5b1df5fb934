// The stations where most trips start, before any filter. $rows: only these trips.
// :kind trips
// :param min_age => null
// :param max_age => null
// :param top => 20
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (t:Trip {waygraph_key: d.waygraph_key}) USING INDEX t:Trip(waygraph_key, row)
WHERE t.row IS NOT NULL AND ($rows IS NULL OR t.row IN $rows)
  AND ($min_age IS NULL OR t.age >= $min_age) AND ($max_age IS NULL OR t.age <= $max_age)
MATCH (t)-[:FROM]->(station:Station)
WITH station, count(*) AS trips
RETURN station.id AS id, station.name AS name, trips
ORDER BY trips DESC, id
LIMIT $top
