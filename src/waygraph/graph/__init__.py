"""All that touches Neo4j: the local server, the schema, reads, writes and the shipped Cypher."""
