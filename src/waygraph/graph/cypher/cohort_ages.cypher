// Trips and their median minutes, in age bands of $years years, before any filter. $rows: only these trips.
// :kind trips
// :param years => 10
// :param rows => null
MATCH (d:Dataset {name: $dataset})
MATCH (t:Trip {waygraph_key: d.waygraph_key}) USING INDEX t:Trip(waygraph_key, row)
WHERE t.row IS NOT NULL AND ($rows IS NULL OR t.row IN $rows)
RETURN toInteger(t.age / $years) * $years AS from_age, count(*) AS trips,
       percentileCont(t.duration, 0.5) / 60.0 AS median_minutes
ORDER BY from_age
