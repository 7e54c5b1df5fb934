// Draw a de Bruijn neighbourhood: the states that end at $node, and those before and after them.
// Store a layer first: waygraph analyze subpaths SELECTION --write-layer NAME
// :kind layer
// :phrase states of $dataset at $node
// :param top => 100
MATCH (d:Dataset {name: $dataset})
MATCH (state:State {waygraph_key: d.waygraph_key}) USING INDEX state:State(waygraph_key, row)
WHERE state.row IS NOT NULL AND toString(state.nodes[-1]) = toString($node)
MATCH (state)-[step:NEXT]-()
WITH DISTINCT step
RETURN startNode(step) AS a, step, endNode(step) AS b
ORDER BY step.count DESC, a.row, b.row
LIMIT $top
