// How many trips start in each hour of the local clock, before any filter. $rows: only these trips.
// :kind trips
// :param min_age => null
// :param max_age => null
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (t:Trip {waygraph_key: d.waygraph_key}) USING INDEX t:Trip(waygraph_key, row)
WHERE t.row IS NOT NULL AND ($rows IS NULL OR t.row IN $rows)
  AND ($min_age IS NULL OR t.age >= $min_age) AND ($max_age IS NULL OR t.age <= $max_age)
RETURN t.started_at.hour AS hour, count(*) AS trips
ORDER BY hour
