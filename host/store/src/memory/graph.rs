//! Walks the edges of one scope.

use std::collections::HashMap;

use anyhow::Result;

use super::recall::Reach;
use super::record::Memory;

/// The most edges that the search for one path reads.
const MAX_EDGES: u32 = 10_000;

/// Which end of an edge a node is at.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Its source.
    From,
    /// Its target.
    To,
}

impl Way {
    /// What the edges at this end of `node` are indexed under.
    fn names<'a>(self, node: &'a str, relation: Option<&'a str>) -> Vec<&'a str> {
        [if self == Self::From { "from" } else { "to" }, node].into_iter().chain(relation).collect()
    }
}

impl Reach<'_> {
    /// The edges of `node`, the latest first.
    pub async fn neighbours(
        &self,
        node: &str,
        relation: Option<&str>,
        ways: &[Way],
        limit: u32,
    ) -> Result<Vec<Memory>> {
        let mut edges = Vec::new();
        for way in ways {
            edges.extend(self.latest(&way.names(node, relation), limit).await?);
        }
        edges.sort_by_key(|edge| std::cmp::Reverse((edge.at, edge.seq)));
        edges.dedup_by_key(|edge| edge.seq);
        edges.truncate(limit as usize);
        Ok(edges)
    }

    /// A shortest path, which is empty where there is none. `None` where too many edges lie within `max_hops` to tell.
    pub async fn path(
        &self,
        [source, target]: [&str; 2],
        relation: Option<&str>,
        ways: &[Way],
        max_hops: u32,
    ) -> Result<Option<Vec<Memory>>> {
        // Each node that has been reached, with the node and the edge that it was reached by.
        let mut reached: HashMap<String, (String, i64)> = HashMap::new();
        let (mut frontier, mut left) = (vec![source.to_owned()], MAX_EDGES);
        for _ in 0..max_hops {
            for node in std::mem::take(&mut frontier) {
                for way in ways {
                    for (edge, ends) in self.latest_edges(&way.names(&node, relation), left).await? {
                        left -= 1;
                        if let Some(next) = ends.into_iter().find(|end| end != source && !reached.contains_key(end)) {
                            reached.insert(frontier.push_mut(next).clone(), (node.clone(), edge));
                        }
                    }
                }
                if reached.contains_key(target) {
                    let mut path = Vec::new();
                    for (_, edge) in std::iter::successors(reached.get(target), |(before, _)| reached.get(before)) {
                        let query = self.project.query("SELECT * FROM memories WHERE project || '' = $1 AND seq = $2");
                        path.splice(..0, query.bind(*edge).map(Memory::read).await?);
                    }
                    return Ok(Some(path));
                } else if left == 0 {
                    return Ok(None);
                }
            }
        }
        Ok(Some(Vec::new()))
    }
}
