// The ids of the junctions or stations whose name holds the text $street, in any letter case.
// :kind paths trips network
// :param top => 20
MATCH (d:Dataset {name: $dataset})
OPTIONAL MATCH (d)-[:ON_NETWORK]->(network:Dataset)
WITH coalesce(network, d).waygraph_key AS key
CALL (key) {
  MATCH (place:Junction {waygraph_key: key}) USING INDEX place:Junction(waygraph_key, id)
  WHERE place.id IS NOT NULL RETURN place
  UNION ALL
  MATCH (place:Station {waygraph_key: key}) USING INDEX place:Station(waygraph_key, id)
  WHERE place.id IS NOT NULL RETURN place
}
WITH place WHERE toLower(place.name) CONTAINS toLower($street)
RETURN place.id AS id, place.name AS name, place.location.x AS lon, place.location.y AS lat
ORDER BY name, id
LIMIT $top
